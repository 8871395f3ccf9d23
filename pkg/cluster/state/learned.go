package state

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// Learning has three steps. Each node's observation is tallied with those of its twins. The tallies revise each
// Supplier's lessons, one for each instance type, which its status keeps. A predictor applies the lessons to any type.
// The lessons depend only on the status and the nodes, so a restart changes nothing.

// learning is what the nodes show at present.
type learning struct {
	cohorts map[cohortKey]*cohort
	// changed names the Suppliers whose tallies have changed since the last Snapshot.
	changed sets.Set[string]
	// settling holds when each of our new nodes settles.
	settling       map[*nodeEntry]time.Time
	pendingDaemons index[string, *cluster.Pod]

	common clusterProfile
	// foreign is for the nodes that have no Supplier.
	foreign *predictor
}

func newLearning() learning {
	return learning{
		cohorts: map[cohortKey]*cohort{}, changed: sets.Set[string]{}, settling: map[*nodeEntry]time.Time{}, pendingDaemons: index[string, *cluster.Pod]{},
	}
}

// clusterProfile is what any node teaches every Supplier.
type clusterProfile struct {
	memory map[typeAndImage]int64
	// daemonSets holds those with a pod that is larger than its template, by their daemonName.
	daemonSets map[string][]daemonSample
}

// typeAndImage is what a node's memory depends on. Offline the image may be unknown, which stands for any.
type typeAndImage struct{ instanceType, image string }

// daemonSample is a daemon's size on nodes of some size.
type daemonSample struct {
	vCPUs int
	size  podSize
}

// learn observes the nodes that have changed, and gives each source whose lessons have changed a new predictor.
func (s *Cache) learn(now time.Time) {
	l := &s.learning
	for entry, settles := range l.settling {
		if !now.Before(settles) {
			s.nodes.dirty.Insert(entry)
		}
	}
	for entry := range s.nodes.dirty {
		s.observe(entry, now)
	}
	inputsChanged := s.stale&staleAllNodes != 0 || l.foreign == nil
	commonChanged := inputsChanged
	if inputsChanged || len(l.changed) > 0 {
		common := s.clusterProfile()
		commonChanged = inputsChanged || !reflect.DeepEqual(common, l.common)
		l.common = common
	}
	if commonChanged {
		l.foreign = s.newPredictor(defaultSource, nil)
		s.stale |= stalePredictions
	}
	for name, src := range s.sources {
		expired := !src.nextExpiry.IsZero() && !now.Before(src.nextExpiry)
		if commonChanged || expired || l.changed.Has(name) || s.stale&staleProfiles != 0 {
			s.refreshProfiles(src, now)
		}
	}
	clear(l.changed)
}

func (s *Cache) refreshProfiles(src *sourceEntry, now time.Time) {
	profiles := s.profilesOf(src, now)
	src.toRecord, src.nextExpiry = toStatus(profiles), nextExpiry(profiles, now)
	next := s.newPredictor(src, profiles)
	if src.predictor == nil || !src.predictor.sameInputs(next) {
		src.predictor, src.offeringsStale = next, true
		s.stale |= stalePredictions
	}
}

func (s *Cache) clusterProfile() clusterProfile {
	common := clusterProfile{memory: map[typeAndImage]int64{}, daemonSets: map[string][]daemonSample{}}
	noteMemory := func(key typeAndImage, bytes int64) {
		common.memory[key] = min(bytes, cmp.Or(common.memory[key], bytes))
	}
	for _, group := range s.learning.cohorts {
		p := group.tallyOf(fact{kind: factMemory})
		if p.total == 0 {
			continue
		}
		memory, _ := p.typical(factMemory)
		if group.image != "" {
			noteMemory(typeAndImage{group.instanceType, group.image}, memory.amount)
		}
		if s.assume.sourcesResolved {
			noteMemory(typeAndImage{instanceType: group.instanceType}, memory.amount)
		}
	}
	for _, daemon := range s.daemons.list {
		name := daemonSetName(daemon)
		samples := s.samplesOf(name)
		if slices.ContainsFunc(samples, func(sample daemonSample) bool { return !sample.size.requests().Fits(daemon.Shape.Requests) }) {
			common.daemonSets[name] = leastForEachSize(samples)
		}
	}
	return common
}

func (s *Cache) samplesOf(daemonSet string) []daemonSample {
	var samples []daemonSample
	for _, group := range s.learning.cohorts {
		p := group.tallyOf(fact{factDaemonSet, daemonSet})
		if p.total == 0 {
			continue
		}
		value, _ := p.typical(factDaemonSet)
		sample := daemonSample{size: value.size}
		if t := s.catalog.Type(group.instanceType); t != nil {
			sample.vCPUs = t.VCPU
		}
		samples = append(samples, sample)
	}
	return samples
}

// leastForEachSize sorts samples by the size of their nodes. The least is the safe guess: a launch corrects one that
// is too low, whereas one that is too high may prevent that launch.
func leastForEachSize(samples []daemonSample) []daemonSample {
	slices.SortFunc(samples, func(a, b daemonSample) int { return cmp.Or(a.vCPUs-b.vCPUs, a.size.compare(b.size)) })
	return slices.CompactFunc(samples, func(a, b daemonSample) bool { return a.vCPUs == b.vCPUs })
}

// predictorFor returns the predictor of a node's Supplier.
func (s *Cache) predictorFor(src *sourceEntry) *predictor {
	return cmp.Or(src.predictor, s.learning.foreign)
}
