// Package learning corrects the catalog's estimate of a new node with what running nodes show. It has three steps:
//
//  1. Observe reads facts, such as allocatable memory or a label, off one node (observation.go). The Learner counts them
//     by cohort: the nodes with the same source, instance type, image and settings (cohort.go).
//  2. Learner.Learn revises a source's profiles, one for each instance type, from those counts (profile.go). The
//     profiles are saved in status.learned (status.go).
//  3. A Predictor applies the profiles to any instance type, including those that have had no node (predictor.go).
//
// Profiles depend only on the status and the nodes, so a restart changes nothing.
package learning

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// Learner counts what the running nodes show. It is not safe for concurrent use.
type Learner struct {
	// anyImage lets the memory that a node shows hold for its instance type under every image.
	anyImage bool
	cohorts  map[cohortKey]*cohort
	// changed names the sources whose cohorts have changed since the last Refresh.
	changed sets.Set[string]

	catalog *catalog.Catalog
	daemons []*cluster.Daemon
	common  clusterProfile
}

// NewLearner returns a Learner that has seen no node. Set anyImage where the images of new nodes may be unknown.
func NewLearner(anyImage bool) *Learner {
	return &Learner{anyImage: anyImage, cohorts: map[cohortKey]*cohort{}, changed: sets.Set[string]{}}
}

// SetInputs replaces the catalog and the DaemonSets. Every source must then Learn again.
func (l *Learner) SetInputs(c *catalog.Catalog, daemons []*cluster.Daemon) {
	l.catalog = c
	l.daemons = daemons
	l.common = l.clusterProfile()
}

// Refresh takes in the observations since the last call, and returns the sources that must Learn again.
// When all is true, every source must.
func (l *Learner) Refresh() (sources sets.Set[string], all bool) {
	if len(l.changed) == 0 {
		return nil, false
	}
	before := l.common
	l.common = l.clusterProfile()
	sources = l.changed
	l.changed = sets.Set[string]{}
	return sources, !reflect.DeepEqual(before, l.common)
}

// Result is what has been learned about one source.
type Result struct {
	Predictor *Predictor
	// Status is what the source's status.learned should hold.
	Status []v1alpha1.LearnedCapacity
	// Expires is when the source must Learn again even if nothing changes. It is zero for never.
	Expires time.Time
}

// Learn revises the profiles in a Provisioner's status with what its nodes show. The settings are its sizing fingerprint.
func (l *Learner) Learn(provisioner *v1alpha1.Provisioner, settings string, now time.Time) Result {
	profiles := l.newRevision(provisioner, settings, now).revise()
	return Result{Predictor: l.newPredictor(provisioner, profiles), Status: toStatus(profiles), Expires: nextExpiry(profiles, now)}
}

// DefaultPredictor returns the Predictor for nodes that have no source. It knows only what holds across the cluster.
func (l *Learner) DefaultPredictor() *Predictor { return l.newPredictor(&v1alpha1.Provisioner{}, nil) }

// clusterProfile is what holds for every source, whichever nodes it was learned from.
type clusterProfile struct {
	memory map[typeAndImage]int64
	// daemonSets holds, by daemonName, the samples of each DaemonSet that has a pod larger than its template.
	daemonSets map[string][]daemonSample
}

// typeAndImage is what a node's memory depends on. An empty image stands for any.
type typeAndImage struct{ instanceType, image string }

// daemonSample is a daemon's size on nodes of some size.
type daemonSample struct {
	vCPUs int
	size  podSize
}

func (l *Learner) clusterProfile() clusterProfile {
	common := clusterProfile{memory: map[typeAndImage]int64{}, daemonSets: map[string][]daemonSample{}}
	noteMemory := func(key typeAndImage, bytes int64) {
		common.memory[key] = min(bytes, cmp.Or(common.memory[key], bytes))
	}
	for _, group := range l.cohorts {
		h := group.histogramOf(fact{kind: factMemory})
		if h.total == 0 {
			continue
		}
		memory, _ := h.typical(factMemory)
		if group.image != "" {
			noteMemory(typeAndImage{group.instanceType, group.image}, memory.amount)
		}
		if l.anyImage {
			noteMemory(typeAndImage{instanceType: group.instanceType}, memory.amount)
		}
	}
	for _, daemon := range l.daemons {
		name := daemonSetName(daemon)
		samples := l.samplesOf(name)
		if slices.ContainsFunc(samples, func(sample daemonSample) bool { return !sample.size.requests().Fits(daemon.Shape.Requests) }) {
			common.daemonSets[name] = leastForEachSize(samples)
		}
	}
	return common
}

func (l *Learner) samplesOf(daemonSet string) []daemonSample {
	var samples []daemonSample
	for _, group := range l.cohorts {
		h := group.histogramOf(fact{factDaemonSet, daemonSet})
		if h.total == 0 {
			continue
		}
		value, _ := h.typical(factDaemonSet)
		sample := daemonSample{size: value.size}
		if t := l.catalog.Type(group.instanceType); t != nil {
			sample.vCPUs = t.VCPU
		}
		samples = append(samples, sample)
	}
	return samples
}

// leastForEachSize keeps the smallest sample for each node size, sorted by node size. The smallest is the safe guess: a
// launch corrects a guess that is too low, but one that is too high may prevent that launch.
func leastForEachSize(samples []daemonSample) []daemonSample {
	slices.SortFunc(samples, func(a, b daemonSample) int { return cmp.Or(a.vCPUs-b.vCPUs, a.size.compare(b.size)) })
	return slices.CompactFunc(samples, func(a, b daemonSample) bool { return a.vCPUs == b.vCPUs })
}
