package core

import (
	"crypto/sha256"
	"strings"
	"time"
	"unicode"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

// tokenLifetime is a guess: AWS does not state one.
const tokenLifetime = 24 * time.Hour

// Tokens remembers the replies of one action by client token. Its zero value is ready for use.
type Tokens[Out any] struct{ seen map[string]remembered[Out] }

type remembered[Out any] struct {
	request [sha256.Size]byte
	reply   Out
}

// Once runs an action, unless the token has been seen: then it repeats the first reply, or refuses a request that
// differs. A call that failed leaves its token unused.
func (t *Tokens[Out]) Once(w *World, c *Call, token string, run func() (Out, error)) (Out, error) {
	var none Out
	if token == "" {
		return run()
	}
	if len(token) > 64 || strings.ContainsFunc(token, func(r rune) bool { return r > unicode.MaxASCII }) {
		return none, c.API.Protocol.Invalid("The client token must be at most 64 ASCII characters.")
	}
	request := c.Form.Encode()
	if !c.API.Protocol.IsQuery() {
		request += string(c.Body)
	}
	digest := sha256.Sum256([]byte(request))
	if first, seen := t.seen[token]; seen {
		switch {
		case first.request == digest:
			return first.reply, nil
		case c.API.Protocol == wire.EC2Query:
			return none, wire.Errorf("IdempotentParameterMismatch", "The client token %s was used before with different parameters.", token)
		default:
			return none, c.API.Protocol.Invalid("The client token %s was used before with different parameters.", token)
		}
	}
	if t.seen == nil {
		t.seen = map[string]remembered[Out]{}
	}
	reply, err := run()
	if err == nil {
		t.seen[token] = remembered[Out]{digest, reply}
		w.After(tokenLifetime, func() { delete(t.seen, token) })
	}
	return reply, err
}
