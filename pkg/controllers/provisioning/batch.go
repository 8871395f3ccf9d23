package provisioning

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// podBatch gathers pods that arrive together, since they pack better together than one by one.
type podBatch struct {
	seen        sets.Set[types.UID]
	first, last time.Time
}

// observe opens or extends the batch if there are new pods, and returns how many pods wait for a node.
func (w *podBatch) observe(pending []*cluster.Pod, now time.Time) int {
	waiting := make(sets.Set[types.UID], len(w.seen))
	for _, pod := range pending {
		if !pod.Unschedulable {
			continue
		}
		waiting.Insert(pod.UID)
		if !w.seen.Has(pod.UID) {
			w.last = now
		}
	}
	if w.first.IsZero() {
		w.first = w.last
	}
	w.seen = waiting
	return len(waiting)
}

// closes returns when the batch ends, or the zero time when it is not open.
func (w *podBatch) closes(idle, longest time.Duration) time.Time {
	if w.first.IsZero() {
		return time.Time{}
	}
	return w.first.Add(min(w.last.Sub(w.first)+idle, longest))
}

func (w *podBatch) close() { w.first, w.last = time.Time{}, time.Time{} }
