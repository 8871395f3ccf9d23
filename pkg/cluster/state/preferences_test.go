package state_test

import (
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func preferring(name, value string) PodBuilder {
	return Pod(name).Prefer("disk", corev1.NodeSelectorOpIn, value)
}

func TestAPreferenceLastsAsLongAsItsPodsAndTemplates(t *testing.T) {
	small, large, template := preferring("a", "ssd"), preferring("b", "ssd").Requests("2", ""), preferring("c", "ssd").ReplicaSet(0)
	cache := online(Pod("plain"))
	same(t, Update(cache, small), state.PendingPods|state.Other)
	same(t, Update(cache, large), state.PendingPods)
	Update(cache, template)
	same(t, len(snap(cache).Preferences), 1)
	cache.Delete(small.Pod)
	cache.Delete(large.Pod)
	same(t, len(snap(cache).Preferences), 1)
	cache.Delete(template)
	same(t, len(snap(cache).Preferences), 0)
}

func TestAJobsPreferenceOutlastsItsPodsByADay(t *testing.T) {
	cache := online()
	run := func(value string) {
		job := preferring("job", value).OwnedBy("Job", "job")
		Update(cache, job)
		cache.Delete(job.Pod)
	}
	knownAfter := func(hours time.Duration) int {
		return len(cache.Snapshot(Now.Add(hours*time.Hour), cluster.DefaultPolicy()).Preferences)
	}
	run("ssd")
	same(t, knownAfter(0), 1)
	same(t, knownAfter(24), 1)
	run("ssd")
	same(t, knownAfter(24), 1)
	same(t, knownAfter(48), 1)
	same(t, knownAfter(49), 0)
	for i := range 150 {
		run(strconv.Itoa(i))
	}
	same(t, knownAfter(49), 100)
}
