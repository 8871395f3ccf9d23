package state

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state/internal/collections"
)

// A quota is shared with the rest of the AWS account, so its size does not say how much is left. A refusal does: less is
// left than the refused instance needs. So each refusal gives an upper bound on the vCPUs that our Machines can have,
// and the lowest bound counts.

const (
	// firstQuotaRetry is how long pending pods wait before they first try to exceed a bound.
	firstQuotaRetry = time.Minute
	// longestQuotaMemory limits how long disruption waits. It waits longer because each failed try undoes an action.
	longestQuotaMemory = 30 * time.Minute
)

type quotaTable struct {
	records map[cluster.QuotaName]*quotaRecord
	// usage is nil when a Machine has changed since it was counted.
	usage map[cluster.QuotaName]quotaUsage
}

// quotaRecord holds the refusals of one round: those from the first until retryAt.
type quotaRecord struct {
	name   cluster.QuotaName
	bounds []*quotaBound
	size   *int
	reason string
	// rounds counts the earlier rounds. Each one doubles the waits.
	rounds             int
	retryAt, keepUntil time.Time
}

// quotaBound is one refusal.
type quotaBound struct {
	// launched is what Machines had at the time, and refused is the size of the instance.
	launched, refused int
	// open names the Machines whose call was under way. Those that turn out to have an instance are added to launched.
	open []string
}

type quotaUsage struct {
	launched, planned int
	open              []string
}

// AddQuotaRefusals records the refusals in one reply. Call it before that reply's Machines are given their instances.
// Pending pods try again after a minute, which doubles up to ttl while refusals continue. Disruption's wait starts at
// ttl, and doubles too.
func (s *Cache) AddQuotaRefusals(refusals []cluster.QuotaRefusal, now time.Time, ttl time.Duration) {
	s.change(func() (change Change) {
		for _, refusal := range refusals {
			t := s.catalog.Type(refusal.InstanceType)
			if t == nil {
				continue
			}
			name := cluster.QuotaName{CapacityType: refusal.CapacityType, Class: t.QuotaClass()}
			record := s.quotas.currentRound(name, now, ttl)
			usage := s.quotaUsage()[name]
			record.bounds = append(record.bounds, &quotaBound{launched: usage.launched, refused: t.VCPU, open: slices.Clone(usage.open)})
			record.size = cmp.Or(refusal.Size, record.size)
			record.reason = refusal.Reason
			change = NodeSources
		}
		return change
	})
}

func (t *quotaTable) currentRound(name cluster.QuotaName, now time.Time, ttl time.Duration) *quotaRecord {
	rounds := 0
	if last := t.records[name]; last != nil {
		if now.Before(last.retryAt) {
			return last
		}
		rounds = last.rounds + 1
	}
	doublings := min(rounds, 10)
	t.records = collections.WithEntry(t.records, name, &quotaRecord{
		name: name, rounds: rounds,
		retryAt:   now.Add(min(firstQuotaRetry<<doublings, ttl)),
		keepUntil: now.Add(min(ttl<<doublings, max(longestQuotaMemory, ttl))),
	})
	return t.records[name]
}

// knownQuotas returns the quotas that are still in force. It forgets one that a launch has shown to be larger.
func (s *Cache) knownQuotas(now time.Time) []cluster.Quota {
	var quotas []cluster.Quota
	for name, record := range s.quotas.records {
		quota := s.quotaOf(record, now)
		if quota.Launched > max(quota.Limit, quota.Proven) || now.Sub(record.keepUntil) > longestQuotaMemory {
			delete(s.quotas.records, name)
		} else if now.Before(record.keepUntil) {
			quotas = append(quotas, quota)
		}
	}
	slices.SortFunc(quotas, func(a, b cluster.Quota) int {
		return cmp.Or(cmp.Compare(a.CapacityType, b.CapacityType), cmp.Compare(a.Class, b.Class))
	})
	return quotas
}

func (s *Cache) quotaOf(record *quotaRecord, now time.Time) cluster.Quota {
	usage := s.quotaUsage()[record.name]
	quota := cluster.Quota{
		QuotaName: record.name, Limit: lo.FromPtrOr(record.size, math.MaxInt), Launched: usage.launched, Planned: usage.planned,
		Size: record.size, Reason: record.reason, RetryDue: !now.Before(record.retryAt),
	}
	for _, bound := range record.bounds {
		undecided := s.settleBound(record.name, bound)
		quota.Limit = min(quota.Limit, bound.launched+undecided+bound.refused-1)
		quota.Proven = max(quota.Proven, bound.launched)
	}
	return quota
}

// settleBound adds to a bound the open Machines that have launched since, and returns the most that the rest may add.
func (s *Cache) settleBound(name cluster.QuotaName, bound *quotaBound) (undecided int) {
	var open []string
	for _, machineName := range bound.open {
		switch entry := s.nodes.byMachineName[machineName]; {
		case entry == nil:
		case entry.machine.AwaitsLaunch():
			open = append(open, machineName)
			undecided += s.vCPUsOf(entry.machine)[name]
		case entry.machine.Status.InstanceID != "":
			bound.launched += s.vCPUsOf(entry.machine)[name]
		}
	}
	bound.open = open
	return undecided
}

// quotaUsage counts an instance until its Machine has gone, since EC2 may count it while it shuts down.
func (s *Cache) quotaUsage() map[cluster.QuotaName]quotaUsage {
	if s.quotas.usage != nil {
		return s.quotas.usage
	}
	s.quotas.usage = map[cluster.QuotaName]quotaUsage{}
	for _, entry := range s.nodes.byMachineName {
		machine := entry.machine
		for name, vCPUs := range s.vCPUsOf(machine) {
			usage := s.quotas.usage[name]
			switch {
			case machine.Status.InstanceID != "":
				usage.launched += vCPUs
			case machine.AwaitsLaunch():
				usage.planned += vCPUs
				usage.open = append(usage.open, machine.Name)
			case machine.DeletionTimestamp == nil && phaseOfNew(&cluster.Node{Machine: machine}) == cluster.Booting:
				usage.planned += vCPUs
			}
			s.quotas.usage[name] = usage
		}
	}
	return s.quotas.usage
}

// vCPUsOf returns what a Machine uses of each quota. Before its launch, that is its largest candidate under each quota.
func (s *Cache) vCPUsOf(machine *v1alpha1.Machine) map[cluster.QuotaName]int {
	candidates := machine.Spec.Candidates
	if launched := machine.Status.InstanceType; launched != "" {
		candidates = []v1alpha1.Candidate{{InstanceType: launched}}
	}
	capacityType := cmp.Or(machine.Status.CapacityType, machine.Spec.CapacityType)
	vCPUs := map[cluster.QuotaName]int{}
	for _, candidate := range candidates {
		if t := s.catalog.Type(candidate.InstanceType); t != nil {
			name := cluster.QuotaName{CapacityType: capacityType, Class: t.QuotaClass()}
			vCPUs[name] = max(vCPUs[name], t.VCPU)
		}
	}
	return vCPUs
}
