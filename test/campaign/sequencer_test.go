package campaign

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"
)

// sequencer holds the calls that the controller's goroutines make side by side, so that the test's goroutine can
// serve them one at a time, in an order that the seed decides.
type sequencer struct {
	mutex   sync.Mutex
	arrived []*call
}

// call is a request to the API server or to AWS. Serving it and replying are separate steps.
type call struct {
	// name sorts the calls that arrive together.
	name string
	// serve is nil once the call has taken effect.
	serve   func()
	due     time.Time
	replied chan struct{}
}

// loopKey is the context's key for the name of the loop that makes a call.
type loopKey struct{}

// do returns once the test's goroutine has run serve, and has chosen to reply.
func (s *sequencer) do(ctx context.Context, name string, serve func()) {
	caller, inLoop := ctx.Value(loopKey{}).(string)
	if !inLoop { // The test's goroutine is starting the controller.
		serve()
		return
	}
	next := &call{name: name + " " + caller, serve: serve, replied: make(chan struct{})}
	s.mutex.Lock()
	s.arrived = append(s.arrived, next)
	s.mutex.Unlock()
	<-next.replied
}

// collect waits until every other goroutine is blocked, and returns the calls that have come since the last time.
// synctest.Wait cannot do this: it never returns while one goroutine waits for a mutex that another holds over a call.
func (s *sequencer) collect() []*call {
	for {
		runtime.Gosched()
		metrics.Read(runnable)
		if runnable[0].Value.Uint64() == 0 {
			break
		}
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	calls := s.arrived
	s.arrived = nil
	slices.SortStableFunc(calls, func(a, b *call) int { return strings.Compare(a.name, b.name) })
	return calls
}

var runnable = []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}

// runAlone makes the runtime's count of runnable goroutines exact until the test ends. That takes a single processor,
// and no garbage collection but that of collectGarbage, since a goroutine that waits for the collector looks blocked.
func runAlone(t *testing.T) {
	processors, percent := runtime.GOMAXPROCS(1), debug.SetGCPercent(-1)
	t.Cleanup(func() {
		runtime.GOMAXPROCS(processors)
		debug.SetGCPercent(percent)
	})
}

// collectGarbage is called while all other goroutines are blocked.
func collectGarbage() {
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(heap)
	if heap[0].Value.Uint64() > heap[1].Value.Uint64()+128<<20 {
		runtime.GC()
	}
}

// sequencedTransport sends the calls to AWS through a sequencer.
type sequencedTransport struct {
	*sequencer
	next http.RoundTripper
}

func (t sequencedTransport) RoundTrip(request *http.Request) (reply *http.Response, err error) {
	var body []byte
	if request.Body != nil {
		body = lo.Must(io.ReadAll(request.Body))
		request = request.WithContext(request.Context())
		request.Body = io.NopCloser(bytes.NewReader(body))
	}
	t.do(request.Context(), string(body)+request.URL.Path, func() {
		reply, err = t.next.RoundTrip(request) //nolint:bodyclose // The SDK closes it.
	})
	return reply, err
}
