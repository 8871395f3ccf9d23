package disruption_test

import (
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/disruption"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

// runLive is run for a cluster whose Provisioners have a status, and whose images can therefore drift.
func runLive(t *testing.T, scenarios map[string]scenario) {
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) {
			s.check(t, State(state.Options{}, s.objects...).Snapshot(Now, cluster.DefaultPolicy()))
		})
	}
}

func TestARollHaltsWhenItsSuccessorsDoNotGetReady(t *testing.T) {
	moved := func(age time.Duration, changes ...func(*v1alpha1.Machine)) objects {
		machine := Machine("new", "c5.large", ZoneA).With(func(m *v1alpha1.Machine) {
			m.Status.Successors = &v1alpha1.Successors{Arrived: ago(age), Unready: []string{"default/db"}, From: "default"}
		})
		for _, change := range changes {
			change(machine.Machine)
		}
		return objects{unbudgeted("default"), machine, Pod("db").Requests("1900m", "").With(created(age)).On("new").Unready()}
	}
	degraded := func(age time.Duration) objects {
		web := webPod().Requests("1900m", "")
		return slices.Concat(full("fine", 1), objects{
			unbudgeted("default"), webDeployment(2, appsv1.DeploymentStrategy{}),
			Machine("a", "c5.large", ZoneA).With(oldImage), web.Named("web-0").On("a"),
			Machine("b", "c5.large", ZoneB), web.Named("web-1").With(created(age)).On("b").Unready(),
		})
	}
	runLive(t, map[string]scenario{
		"it waits for one that is starting": {
			objects: append(full("n", 1, outdated), moved(time.Minute)...), verdicts: map[string]string{"n0": "Waiting: pod default/db"},
		},
		"and halts for one that does not": {
			objects:  append(full("n", 1, outdated), moved(6*time.Minute)...),
			verdicts: map[string]string{"n0": "Halted: pod default/db, which it moved to new, has not become Ready"},
		},
		"also for the rest of that pod's workload": {
			objects:  append(moved(time.Hour), Machine("a", "c5.large", ZoneB).With(oldImage), Pod("db").Named("db-1").On("a")),
			verdicts: map[string]string{"a": "Halted: pod default/db"},
		},
		"going back to the old image replaces the bad node": {
			objects: append(full("n", 1), moved(time.Hour, oldImage)...), actions: []string{"Drifted: new -> c5.large"},
		},
		"the next replacement is launched while a replica starts": {
			objects: degraded(time.Minute), actions: []string{"Drifted: a -> c5.large"},
		},
		"but not when it has long been down": {
			objects: degraded(time.Hour), verdicts: map[string]string{"a": "ReplicasUnready"},
		},
	})
}

func TestARollLaunchesNoRoomForAJobThatItLeavesToFinish(t *testing.T) {
	runLive(t, map[string]scenario{"drift": {
		objects: objects{
			unbudgeted("default"), Machine("a", "c5.4xlarge", ZoneA).With(oldImage), running("a", "1"),
			Pod("train").OwnedBy("Job", "train").Requests("14", "").On("a"),
		},
		actions: []string{"Drifted: a -> c5.large"},
	}})
}

func TestForceAfterOverridesWhatProtectsPods(t *testing.T) {
	protected := func(outdatedFor time.Duration, changes ...func(*v1alpha1.Disruption)) objects {
		machine := Machine("a", "c5.large", ZoneA).With(oldImage).With(func(m *v1alpha1.Machine) {
			m.Status.Conditions = append(m.Status.Conditions,
				metav1.Condition{Type: v1alpha1.ConditionOutdated, Status: metav1.ConditionTrue, LastTransitionTime: ago(outdatedFor)})
		})
		return objects{unbudgeted("default", changes...), machine, Pod("db").Requests("1", "").On("a"), PDB("db", "db", 0)}
	}
	force := func(d *v1alpha1.Disruption) { d.ForceAfter = "30m" }
	expire := func(d *v1alpha1.Disruption) { d.ExpireAfter = "10m" }
	kept, goes := map[string]string{"a": "PodDisruptionBudget"}, []string{"Drifted: a -> c5.large"}
	runLive(t, map[string]scenario{
		"not by default":      {objects: protected(1000 * time.Hour), verdicts: kept},
		"not early":           {objects: protected(29*time.Minute, force), verdicts: kept},
		"once it has passed":  {objects: protected(30*time.Minute, force), actions: goes},
		"counted from expiry": {objects: protected(time.Minute, force, expire), actions: goes},
		"and within a budget": {objects: protected(time.Hour, force, budget("0")), verdicts: map[string]string{"a": "Budget"}},
	})
}

func TestARollAtALimit(t *testing.T) {
	removeFirst := func(d *v1alpha1.Disruption) { d.AtLimit = v1alpha1.AtLimitRemoveFirst }
	whenEmpty := func(d *v1alpha1.Disruption) { d.Consolidation = v1alpha1.ConsolidateWhenEmpty }
	at := func(limit string, changes ...func(*v1alpha1.Disruption)) objects {
		return slices.Concat(full("n", 2, outdated), full("new", 1), objects{unbudgeted("default", changes...).Limits("nodes", limit)})
	}
	runLive(t, map[string]scenario{
		"names the limit, whatever the consolidation policy": {
			objects: at("3", whenEmpty), verdicts: map[string]string{"n0": "Limit: limit"},
		},
		"removes one node first when told to": {
			objects: at("3", removeFirst), actions: []string{"Drifted: n0"}, verdicts: map[string]string{"n1": "Waiting: one at a time"},
		},
		"but none while the last one's replacement boots": {
			objects:  append(at("4", removeFirst), Machine("next", "c5.large", ZoneA).Launched()),
			verdicts: map[string]string{"n0": "Waiting"},
		},
		"nor when that would free too little": {objects: at("2", removeFirst), verdicts: map[string]string{"n0": "Limit: above the limit"}},
	})
}

func TestMaintenanceIsDriftUntilItsDateIsNear(t *testing.T) {
	scheduled := func(in time.Duration, nodes string) objects {
		return append(full("n", 1, func(m MachineBuilder) {
			m.Status.Retirement = &v1alpha1.Retirement{
				Reason: "ScheduledMaintenance", Message: "AWS has scheduled maintenance", Deadline: new(ago(-in)),
			}
		}), unbudgeted("default", budget(nodes)))
	}
	goes := []string{"Drifted: n0 -> c5.large"}
	runLive(t, map[string]scenario{
		"replacement first": {objects: scheduled(300*time.Hour, "1"), actions: goes},
		"within the budget": {
			objects: scheduled(300*time.Hour, "0"), verdicts: map[string]string{"n0": "Budget: scheduled maintenance"},
		},
		"in time, whatever budget": {objects: append(scheduled(time.Hour, "0"), PDB("pdb", "n0-0", 0)), actions: goes},
	})
	for in, want := range map[time.Duration]int{time.Hour: 0, 15 * time.Minute: 1} {
		if got := len(disruption.Decide(Snapshot(scheduled(in, "0")...)).Overdue); got != want {
			t.Errorf("%s before the date, %d nodes are overdue, want %d", in, got, want)
		}
	}
}

func TestADeletedProvisionersNodes(t *testing.T) {
	deleted := func(age time.Duration, nodes string, others ...ProvisionerBuilder) objects {
		all := append(full("n", 2),
			unbudgeted("default", budget(nodes)).With(func(p *v1alpha1.Provisioner) { p.DeletionTimestamp = new(ago(age)) }))
		for _, other := range others {
			all = append(all, other)
		}
		return all
	}
	notReady := func() ProvisionerBuilder {
		return unbudgeted("renamed").With(func(p *v1alpha1.Provisioner) { p.Status.Conditions = nil })
	}
	both := []string{"Drifted: n0", "Drifted: n1"}
	runLive(t, map[string]scenario{
		"roll onto another one": {
			objects:  deleted(time.Minute, "1", unbudgeted("renamed")),
			actions:  []string{"Drifted: n0 -> c5.large"},
			verdicts: map[string]string{"n1": "Budget"},
		},
		"within a budget of none": {
			objects:  deleted(time.Hour, "0", unbudgeted("renamed")),
			verdicts: map[string]string{"n0": "Budget: its Provisioner was deleted"},
		},
		"are kept by a pod with no controller": {
			objects: append(deleted(time.Hour, "2", unbudgeted("renamed")), Pod("bare").OwnedBy("", "").On("n0")),
			actions: []string{"Drifted: n1 -> c5.large"}, verdicts: map[string]string{"n0": "ProtectedPod"},
		},
		"wait a moment for the new name": {objects: deleted(5*time.Second, "1"), verdicts: map[string]string{"n0": "NoPlace"}},
		"and longer for it to be ready": {
			objects: deleted(time.Minute, "1", notReady()), verdicts: map[string]string{"n0": "NoPlace"},
		},
		"but not for ever":                        {objects: deleted(time.Hour, "1", notReady()), actions: both},
		"go at once when their pods have nowhere": {objects: deleted(time.Minute, "0"), actions: both},
		"or only a Provisioner that refuses them": {
			objects: deleted(time.Minute, "0", unbudgeted("gpu").Taint("gpu", "")), actions: both,
		},
		"but stay while another is only at its limit": {
			objects:  deleted(time.Hour, "1", unbudgeted("renamed").Limits("nodes", "0")),
			verdicts: map[string]string{"n0": "Limit"},
		},
	})
}

func TestAnOrphanWithNoProvisionerIsReplacedOnlyIfItsPodsHaveAPlace(t *testing.T) {
	orphan := func() objects {
		return full("n", 1, func(m MachineBuilder) { m.Of("lost").Status.Retirement = &v1alpha1.Retirement{Reason: "Orphaned"} })
	}
	runLive(t, map[string]scenario{
		"a place": {objects: append(orphan(), unbudgeted("default")), actions: []string{"Drifted: n0 -> c5.large"}},
		"none":    {objects: orphan(), verdicts: map[string]string{"n0": "NoPlace"}},
	})
}
