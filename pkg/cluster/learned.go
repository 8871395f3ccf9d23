package cluster

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Learning has three steps. Each node's observation is tallied with those of its twins. The tallies revise each
// Supplier's lessons, one for each instance type, which its status keeps. A predictor applies the lessons to any type.
// The lessons depend only on the status and the nodes, so a restart changes nothing.

// learning is what the nodes show at present.
type learning struct {
	twins map[twinKey]*twins
	// changed names the Suppliers whose tallies have changed since the last Snapshot.
	changed sets.Set[string]
	// settling holds when each of our new nodes settles.
	settling       map[*host]time.Time
	pendingDaemons index[string, *Pod]

	common commonLessons
	// foreign is for the nodes that have no Supplier.
	foreign *predictor
}

func newLearning() learning {
	return learning{
		twins: map[twinKey]*twins{}, changed: sets.Set[string]{}, settling: map[*host]time.Time{}, pendingDaemons: index[string, *Pod]{},
	}
}

// commonLessons is what any node teaches every Supplier.
type commonLessons struct {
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
func (s *State) learn(now time.Time) {
	l := &s.learning
	for h, settles := range l.settling {
		if !now.Before(settles) {
			s.nodes.dirty.Insert(h)
		}
	}
	for h := range s.nodes.dirty {
		s.observe(h, now)
	}
	inputsChanged := s.stale&staleAllNodes != 0 || l.foreign == nil
	commonChanged := inputsChanged
	if inputsChanged || len(l.changed) > 0 {
		common := s.commonLessons()
		commonChanged = inputsChanged || !reflect.DeepEqual(common, l.common)
		l.common = common
	}
	if commonChanged {
		l.foreign = s.newPredictor(defaultSource, nil)
		s.stale |= stalePredictions
	}
	for name, from := range s.sources {
		lapses := !from.nextLapse.IsZero() && !now.Before(from.nextLapse)
		if commonChanged || lapses || l.changed.Has(name) || s.stale&staleLessons != 0 {
			s.refreshLessons(from, now)
		}
	}
	clear(l.changed)
}

func (s *State) refreshLessons(from *source, now time.Time) {
	lessons := s.lessonsOf(from, now)
	from.toRecord, from.nextLapse = record(lessons), nextLapse(lessons, now)
	next := s.newPredictor(from, lessons)
	if from.predictor == nil || !from.predictor.sameInputs(next) {
		from.predictor, from.menuStale = next, true
		s.stale |= stalePredictions
	}
}

func (s *State) commonLessons() commonLessons {
	common := commonLessons{memory: map[typeAndImage]int64{}, daemonSets: map[string][]daemonSample{}}
	noteMemory := func(key typeAndImage, bytes int64) {
		common.memory[key] = min(bytes, cmp.Or(common.memory[key], bytes))
	}
	for _, group := range s.learning.twins {
		p := group.poll(fact{kind: factMemory})
		if p.shown == 0 {
			continue
		}
		memory, _ := p.typical(factMemory)
		if group.image != "" {
			noteMemory(typeAndImage{group.instanceType, group.image}, memory.amount)
		}
		if s.offline {
			noteMemory(typeAndImage{instanceType: group.instanceType}, memory.amount)
		}
	}
	for _, daemon := range s.daemons.list {
		name := daemon.factName()
		samples := s.samplesOf(name)
		if slices.ContainsFunc(samples, func(sample daemonSample) bool { return !sample.size.requests().Fits(daemon.Shape.Requests) }) {
			common.daemonSets[name] = leastForEachSize(samples)
		}
	}
	return common
}

func (s *State) samplesOf(daemonSet string) []daemonSample {
	var samples []daemonSample
	for _, group := range s.learning.twins {
		p := group.poll(fact{factDaemonSet, daemonSet})
		if p.shown == 0 {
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
func (s *State) predictorFor(from *source) *predictor {
	return cmp.Or(from.predictor, s.learning.foreign)
}
