package calls

import (
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// pacer mirrors AWS's token buckets, which are per action, so that we wait our turn and are not throttled.
type pacer struct {
	mu       sync.Mutex
	limiters map[[2]string]*rate.Limiter
}

func newPacer() *pacer {
	p := &pacer{limiters: map[[2]string]*rate.Limiter{}}
	// Start with CreateFleet's bucket empty. The previous leader may have emptied AWS's, and a throttled replay leaves
	// its batch unconfirmed for minutes.
	fleets := p.limiter("EC2", "CreateFleet")
	fleets.ReserveN(time.Now(), fleets.Burst())
	return p
}

func (p *pacer) limiter(service, operation string) *rate.Limiter {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := [2]string{service, operation}
	if p.limiters[key] == nil {
		p.limiters[key] = rate.NewLimiter(bucket(service, operation))
	}
	return p.limiters[key]
}

// bucket returns an action's refill per second and its size. Only EC2's are published in full, and the
// others get a cautious one.
func bucket(service, operation string) (rate.Limit, int) {
	switch {
	case service == "SQS":
		return rate.Inf, 0
	case service == "SSM":
		return 20, 40
	case service != "EC2":
		return 5, 20
	case strings.HasPrefix(operation, "Describe"):
		return 20, 100
	case operation == "CreateFleet":
		// Fleets may also draw on the bucket of RunInstances, which holds 5, and a fleet that is throttled there
		// costs a new batch. One token is left for calls that arrive closer together than they were sent.
		return 2, 4
	case operation == "CreateTags":
		return 10, 100
	case operation == "TerminateInstances":
		return 5, 100
	default:
		return 5, 50
	}
}
