package awssim

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

// ServeHTTP answers every service, and the control API under /_sim/. A long poll of a queue waits in real time.
func (s *Simulator) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, "/_sim/") {
		s.serveControl(w, r)
		return
	}
	reply, err := s.exchange(r, true)
	if err != nil {
		panic(http.ErrAbortHandler) // The server drops the connection.
	}
	maps.Copy(w.Header(), reply.Header)
	w.WriteHeader(reply.Status)
	_, _ = w.Write(reply.Body) // A caller who has gone needs no reply.
}

// RoundTrip answers every service without a socket. A long poll returns at once, and only an unreachable call waits.
func (s *Simulator) RoundTrip(r *http.Request) (*http.Response, error) {
	reply, err := s.exchange(r, false)
	if err != nil {
		return nil, fmt.Errorf("connection reset by the simulator: %w", err)
	}
	return &http.Response{
		StatusCode: reply.Status, Header: reply.Header, Request: r, ProtoMajor: 1, ProtoMinor: 1,
		Body: io.NopCloser(bytes.NewReader(reply.Body)), ContentLength: int64(len(reply.Body)),
	}, nil
}

// largestRequest is well above what any service accepts.
const largestRequest = 4 << 20

// exchange takes a request from its arrival to its reply. An error means that the connection drops.
func (s *Simulator) exchange(r *http.Request, mayWait bool) (wire.Reply, error) {
	var body []byte
	if r.Body != nil {
		defer r.Body.Close()
		var err error
		if body, err = io.ReadAll(io.LimitReader(r.Body, largestRequest)); err != nil {
			return wire.Reply{}, err
		}
	}
	if err := r.Context().Err(); err != nil {
		return wire.Reply{}, err
	}
	call, accessKey, err := s.parse(r, body)
	if err != nil {
		return call.API.Protocol.Fail("", wire.AsError(err)), nil
	}
	if s.unreachable(call) {
		<-r.Context().Done()
		return wire.Reply{}, r.Context().Err()
	}
	request, hooks := s.arrive(call, accessKey)
	if hooks.Before != nil {
		if err := hooks.Before(request); err != nil {
			return wire.Reply{}, err
		}
	}
	result := s.answer(call, request)
	for until := time.Now().Add(result.pollFor); mayWait && result.pollFor > 0 && time.Now().Before(until); {
		if err := pause(r.Context()); err != nil {
			return wire.Reply{}, err
		}
		s.answerAgain(call, &result)
	}
	if hooks.After != nil {
		if err := hooks.After(result.request); err != nil {
			return wire.Reply{}, err
		}
	}
	return result.reply, result.lost
}

// pause waits for one step of a long poll. Polling is needed because messages appear as the clock advances, with no
// event to wait on.
func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(100 * time.Millisecond):
		return nil
	}
}
