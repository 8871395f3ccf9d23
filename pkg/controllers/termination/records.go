package termination

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/drain"
	"github.com/fleetwright/fleetwright/pkg/history"
)

// records is all that the loop remembers. A restart loses it, and catchUpWith then recovers what safety depends on. Its
// methods are safe for concurrent use. The history is read directly only while no node is being acted on.
type records struct {
	mutex   sync.Mutex
	history *drain.History
	nodes   map[types.UID]*record
}

// record is what is remembered of a Leaving node.
type record struct {
	// cordoned is when a node that is not ours was first found closed.
	cordoned time.Time
	caughtUp bool
	lastStep time.Time
	target   cloud.Target
	// warned is the last wait that an event was made for.
	warned drain.Wait
	// ended is true once AWS has confirmed that the instance is ending.
	ended bool
	// cleared is when the pods were last deleted from its Node, once that was out of service.
	cleared time.Time
	// reported holds the evictions and deletions that users have been told of.
	reported sets.Set[podRemoval]
}

type podRemoval struct {
	kind history.Kind
	pod  types.UID
}

// reportOnce notes that a pod's eviction or deletion is being reported, and returns false if it has been before.
func (r *record) reportOnce(kind history.Kind, pod *cluster.Pod) bool {
	removal := podRemoval{kind, pod.UID}
	first := !r.reported.Has(removal)
	r.reported.Insert(removal)
	return first
}

func (r *records) of(node *cluster.Node) *record {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	uid := subject(node).GetUID()
	if r.nodes[uid] == nil {
		r.nodes[uid] = &record{target: cloud.Target{State: cloud.TargetUnchecked}, reported: sets.Set[podRemoval]{}}
	}
	return r.nodes[uid]
}

// hasRecord reports whether a node is one that a record is kept for: its Machine has been deleted, or it is drained for others.
func hasRecord(node *cluster.Node) bool {
	return drainsForOthers(node) || (node.Machine != nil && node.Machine.DeletionTimestamp != nil)
}

// subject is the object that stands for a node: its Machine, or the Node if it is not ours.
func subject(node *cluster.Node) client.Object {
	if node.Machine == nil {
		return node.Object
	}
	return node.Machine
}

func (r *records) note(attempt drain.Attempt) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.history.Attempts[attempt.Pod.UID] = attempt
}

// noteGone records a pod that the API server has deleted.
func (r *records) noteGone(pod *cluster.Pod, now time.Time) {
	r.note(drain.Attempt{Step: drain.Step{Verb: drain.Evict, Pod: pod}, At: now, Outcome: drain.Accepted})
}

// noteUnconfirmed records a pod that evictions must not rely on for now.
func (r *records) noteUnconfirmed(pod *cluster.Pod, now time.Time) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.history.Unconfirmed[pod.UID] = now
}

// releasedLately reports whether a pod may have been released that the cache does not show as such yet.
func (r *records) releasedLately() bool {
	return slices.ContainsFunc(lo.Values(r.history.Attempts), func(attempt drain.Attempt) bool { return attempt.Verb == drain.Release })
}

func (r *records) prune(snapshot *cluster.Snapshot) {
	r.history.Prune(snapshot)
	if len(r.nodes) == 0 {
		return
	}
	going := sets.New[types.UID]()
	for _, node := range snapshot.Nodes {
		if hasRecord(node) {
			going.Insert(subject(node).GetUID())
		}
	}
	maps.DeleteFunc(r.nodes, func(uid types.UID, _ *record) bool { return !going.Has(uid) })
}
