package state

import (
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/internal/schedule"
)

// Snapshot returns the cluster as it is now. It derives again only what has changed since the last one.
func (s *Cache) Snapshot(now time.Time, policy cluster.Policy) *cluster.Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.versions.age(now)
	s.refresh(now)
	s.actions.refresh(s.nodes.sorted.List())
	headroom, spareChanges := s.headroomRooms(now)
	s.demand.update(s.nodes.sorted.List(), now)
	snapshot := &cluster.Snapshot{
		Now:               now,
		AssumeSurge:       s.options.Offline,
		Policy:            policy,
		Catalog:           s.catalog,
		NodeSources:       s.nodeSources(now),
		Nodes:             s.nodes.sorted.List(),
		ShuttingDown:      s.nodes.shuttingDown.List(),
		Pending:           s.pods.pending.List(),
		PendingDaemons:    s.pods.pendingDaemons.List(),
		Spare:             slices.Concat(s.buffers.rooms(), headroom),
		SpareChanges:      spareChanges,
		Requests:          s.requests.sorted,
		RequestsByName:    s.requests.byName,
		Controllers:       s.controllers.list(),
		Preferences:       s.preferences.list(now),
		Actions:           s.actions.sorted,
		ActionsByID:       s.actions.byID,
		Daemons:           s.daemons.list,
		Namespaces:        s.namespaces.labels(&s.shapes),
		DisruptionBudgets: s.budgets.sorted.List(),
		Storage:           s.storage.List(),
		ResourceClaims:    s.resourceClaims.list(),
		PodGroups:         s.podGroups.list(),
		FargateProfiles:   s.fargate.Sorted(),
		Used:              s.nodes.totals.all,
		ReservationSlots:  s.reservationSlots(),
		Commitments:       s.resolvedCommitments(now),
		Buffers:           s.buffers.resolved,
		Quotas:            s.knownQuotas(now),
		ZonalShifts:       s.shifts.inEffect,
		SpotRisk:          s.spot.risk,
		Growth:            s.demand.growth,
		LastLaunch:        s.demand.lastLaunch,
		NextExpiry:        schedule.Sooner(s.nextExpiry(now), spareChanges),
	}
	snapshot.DeductCovered(s.commitments.coveredBySource)
	return snapshot
}

// refresh derives whatever is stale. Each step depends on the ones before it.
func (s *Cache) refresh(now time.Time) {
	if s.stale&staleAdmission != 0 {
		s.readmit()
		for owner := range s.templates.byOwner {
			s.refreshSuccessors(owner)
		}
	}
	s.expandWorkloads()
	s.refreshRequests(now)
	if s.stale&(staleDemand|staleAdmission) != 0 {
		s.refreshBuffers()
	}
	if s.stale&staleDaemons != 0 {
		s.refreshDaemons()
	}
	s.learn(now)
	s.refreshDeviceSamples()
	s.expireShortages(now)
	s.refreshShifts(now)
	s.refreshSpotRisk(now)
	s.refreshBlocks(now)
	s.refreshPodENIs()
	s.refreshOfferedDevices()
	s.refreshOfferingSets()
	s.invalidateNodes()
	for entry := range s.nodes.dirty {
		s.nodes.publish(entry, s.describe(entry, now))
	}
	if len(s.nodes.dirty) > 0 {
		s.nodes.dirty = sets.Set[*nodeEntry]{} // A map that was once large is slow to range over.
	}
	s.stale = 0
	s.shapes.changed = false
	s.hasSnapshot = true
}

// refreshPodENIs has new nodes offer pod ENIs while some pod requests one. Only a cluster whose nodes offer them has such pods.
func (s *Cache) refreshPodENIs() {
	if requested := s.shapes.withPodENIs > 0; requested != s.podENIs {
		s.podENIs = requested
		s.stale |= staleOfferings | stalePredictions
	}
}

// invalidateNodes adds to the dirty set the nodes that a change elsewhere affects.
func (s *Cache) invalidateNodes() {
	t := &s.nodes
	if s.stale&(staleAllNodes|stalePredictions) != 0 {
		t.invalidate(func(node *cluster.Node) bool { return s.stale&staleAllNodes != 0 || dependsOnPrediction(node) })
	}
	for entry := range t.expecting {
		if s.expectedPodsAreStale(entry.published) {
			t.dirty.Insert(entry)
		}
	}
}

func (s *Cache) nextExpiry(now time.Time) time.Time {
	var next time.Time
	consider := func(end time.Time) {
		if end.After(now) {
			next = schedule.Sooner(next, end)
		}
	}
	consider(s.spot.fadesAt)
	consider(s.blocks.nextClosing)
	for _, shortage := range s.shortages {
		consider(shortage.Until)
	}
	for _, shortage := range s.inferred {
		consider(shortage.until)
	}
	for _, shift := range s.shifts.inEffect {
		consider(shift.Until.Time)
	}
	for _, record := range s.quotas.records {
		consider(record.keepUntil)
	}
	for _, commitment := range s.commitments.objects {
		consider(lo.FromPtr(commitment.Spec.End).Time)
	}
	for _, settles := range s.learning.settling {
		consider(settles)
	}
	for _, src := range s.sources {
		consider(src.learned.Expires)
		if backoff := src.provisioner.Status.Backoff; backoff != nil {
			consider(backoff.Until.Time)
		}
	}
	return next
}
