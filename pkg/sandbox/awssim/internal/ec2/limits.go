package ec2

import (
	"strings"

	"golang.org/x/time/rate"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

// limit is the size of a token bucket, and what it gains in a second.
type limit struct {
	name   string
	size   int
	refill rate.Limit
}

var (
	launchCalls         = limit{"RunInstances", 5, 2}
	launchedInstances   = limit{"instances launched", 1000, 2}
	terminatedInstances = limit{"instances terminated", 1000, 20}
)

// largestBody is a guess: AWS refuses oversized requests without stating a size.
const largestBody = 256 << 10

func limitOf(c *core.Call) limit {
	switch describes := strings.HasPrefix(c.Action, "Describe"); {
	case describes && len(c.Form) <= 2: // Only the action and the version.
		return limit{c.Action + " unfiltered", 50, 10}
	case describes:
		return limit{c.Action, 100, 20}
	case c.Action == "CreateTags":
		return limit{c.Action, 100, 10}
	case c.Action == "TerminateInstances":
		return limit{c.Action, 100, 5}
	default:
		return limit{c.Action, 50, 5}
	}
}

// take reports whether the bucket had the tokens.
func (s *Service) take(l limit, tokens int) bool {
	if s.buckets[l.name] == nil {
		s.buckets[l.name] = rate.NewLimiter(l.refill, l.size)
	}
	return s.Unthrottled || s.buckets[l.name].AllowN(s.World.Now, tokens)
}

func (s *Service) admit(c *core.Call) error {
	if !s.take(limitOf(c), 1) {
		return wire.EC2Query.Throttled()
	}
	if len(c.Body) > largestBody {
		return wire.Errorf("InvalidInput", "The request is too large")
	}
	return nil
}
