package state

import (
	"cmp"
	"time"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state/internal/collections"
	"github.com/fleetwright/fleetwright/pkg/cluster/state/internal/learning"
)

// learningTable feeds the nodes to a learning.Learner.
type learningTable struct {
	learner *learning.Learner
	// settling holds the time at which each of our new nodes must be observed again.
	settling map[*nodeEntry]time.Time
	// pendingDaemons holds the daemon pods that wait for each node, by its name.
	pendingDaemons collections.Index[string, *cluster.Pod]
	// fallback is the predictor for nodes that have no source. It is nil until the first Snapshot.
	fallback *learning.Predictor
}

// learn observes the nodes that have changed, and lets the sources that they affect learn again.
func (s *Cache) learn(now time.Time) {
	t := &s.learning
	for entry, settles := range t.settling {
		if !now.Before(settles) {
			s.nodes.dirty.Insert(entry)
		}
	}
	for entry := range s.nodes.dirty {
		s.observe(entry, now)
	}
	inputsChanged := s.stale&staleAllNodes != 0 || t.fallback == nil
	if inputsChanged {
		t.learner.SetInputs(s.catalog, s.daemons.list)
	}
	changed, all := t.learner.Refresh()
	all = all || inputsChanged
	if all {
		t.fallback = t.learner.DefaultPredictor()
		s.stale |= stalePredictions
	}
	for name, src := range s.sources {
		expired := !src.learned.Expires.IsZero() && !now.Before(src.learned.Expires)
		if all || expired || changed.Has(name) || s.stale&staleProfiles != 0 {
			s.relearn(src, now)
		}
	}
}

func (s *Cache) relearn(src *sourceEntry, now time.Time) {
	old := src.learned.Predictor
	src.learned = s.learning.learner.Learn(src.provisioner, src.sizing, now)
	if old != nil && old.Equal(src.learned.Predictor) {
		src.learned.Predictor = old
		return
	}
	src.offeringsStale = true
	s.stale |= stalePredictions
}

// observe replaces what the learner knows of one node.
func (s *Cache) observe(entry *nodeEntry, now time.Time) {
	delete(s.learning.settling, entry)
	next := s.observationOf(entry, now)
	s.learning.learner.Replace(entry.observation, next)
	entry.observation = next
	s.observeDevices(entry)
}

func (s *Cache) observationOf(entry *nodeEntry, now time.Time) learning.Observation {
	if entry.object == nil {
		return learning.Observation{}
	}
	node := s.identify(entry)
	if s.phaseOf(node) == cluster.Leaving {
		return learning.Observation{} // A draining node loses its daemons and devices, so it would mislead.
	}
	settles := entry.object.CreationTimestamp.Add(learning.SettleTime)
	if node.Machine != nil && now.Before(settles) {
		s.learning.settling[entry] = settles
	}
	return learning.Observe(learning.Observed{
		Node:           node,
		InstanceType:   cluster.OfferingKeyOf(entry.object.Labels).InstanceType,
		CSINode:        entry.csi,
		Pods:           entry.pods.List(),
		PendingDaemons: s.learning.pendingDaemons[node.Name],
		Settled:        !now.Before(settles) && s.isReady(entry.object),
	})
}

func (s *Cache) predictorFor(src *sourceEntry) *learning.Predictor {
	return cmp.Or(src.learned.Predictor, s.learning.fallback)
}

// trackPendingDaemon follows the daemons' pods that wait for a node, since one that does not fit shows its size too.
func (s *Cache) trackPendingDaemon(old, next *cluster.Pod) {
	note := func(pod *cluster.Pod, edit func(string, *cluster.Pod)) {
		if pod == nil || pod.NodeName != "" || pod.TargetNode == "" {
			return
		}
		edit(pod.TargetNode, pod)
		if entry := s.nodes.byNodeName[pod.TargetNode]; entry != nil {
			s.nodes.dirty.Insert(entry)
		}
	}
	note(old, s.learning.pendingDaemons.Remove)
	note(next, s.learning.pendingDaemons.Add)
}
