package cluster

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Snapshot returns the cluster as it is now. It derives again only what has changed since the last one.
func (s *State) Snapshot(now time.Time, policy Policy) *Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.versions.age(now)
	s.refresh(now)
	s.actions.refresh(s.nodes.sorted.list())
	return &Snapshot{
		Now:               now,
		Offline:           s.offline,
		Policy:            policy,
		Catalog:           s.catalog,
		NodeSources:       s.suppliers(now),
		Nodes:             s.nodes.sorted.list(),
		ShuttingDown:      s.nodes.shuttingDown.list(),
		Pending:           s.pods.pending.list(),
		PendingDaemons:    s.pods.pendingDaemons.list(),
		Controllers:       s.controllers.list(),
		Actions:           s.actions.sorted,
		actionsByID:       s.actions.byID,
		Daemons:           s.daemons.list,
		Namespaces:        s.namespaces.labels(&s.shapes),
		DisruptionBudgets: s.budgets.sorted.list(),
		Storage:           s.storage.list(),
		FargateProfiles:   s.fargate,
		Used:              s.nodes.totals.all,
		ReservationSlots:  s.reservationRoom(),
		Quotas:            s.knownQuotas(now),
		NextExpiry:        s.nextExpiry(now),
	}
}

// refresh takes its steps in the order that they depend on each other.
func (s *State) refresh(now time.Time) {
	if s.stale&staleAdmission != 0 && s.offline {
		s.readmit()
	}
	if s.stale&staleAdmission != 0 {
		for owner := range s.templates.byOwner {
			s.refreshSuccessors(owner)
		}
	}
	s.expandWorkloads()
	if s.stale&staleDaemons != 0 {
		s.refreshDaemons()
	}
	s.learn(now)
	s.expireShortages(now)
	s.refreshMenus()
	s.markNodes()
	for h := range s.nodes.dirty {
		node, capacity := s.describe(h, now)
		s.nodes.show(h, node, capacity)
	}
	if len(s.nodes.dirty) > 0 {
		s.nodes.dirty = sets.Set[*host]{} // A map that was once large is slow to range over.
	}
	s.stale, s.shapes.changed, s.taken = 0, false, true
}

// markNodes finds the nodes that a change elsewhere bears on.
func (s *State) markNodes() {
	t := &s.nodes
	if s.stale&(staleAllNodes|stalePredictions) != 0 {
		for _, table := range []map[string]*host{t.hosts, t.machines} {
			for _, h := range table {
				if h.shown != nil && (s.stale&staleAllNodes != 0 || h.shown.isPredicted()) {
					t.dirty.Insert(h)
				}
			}
		}
	}
	for h := range t.awaiting {
		if s.awaitedIsStale(h.shown) {
			t.dirty.Insert(h)
		}
	}
}

func (s *State) nextExpiry(now time.Time) time.Time {
	var next time.Time
	consider := func(end time.Time) {
		if end.After(now) && (next.IsZero() || end.Before(next)) {
			next = end
		}
	}
	for _, shortage := range s.shortages {
		consider(shortage.Until)
	}
	for _, shortage := range s.inferred {
		consider(shortage.until)
	}
	for _, record := range s.quotas.records {
		consider(record.keepUntil)
	}
	for _, settles := range s.learning.settling {
		consider(settles)
	}
	for _, from := range s.sources {
		consider(from.nextLapse)
		if backoff := from.provisioner.Status.Backoff; backoff != nil {
			consider(backoff.Until.Time)
		}
	}
	return next
}
