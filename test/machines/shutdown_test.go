package machines_test

import (
	"testing"
	"time"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
)

func slowShutdowns(length time.Duration) func(*rig) {
	return func(r *rig) {
		r.sim = awssim.New(awssim.Options{Clock: r.clock, Catalog: fewTypes(), Transition: length})
	}
}

func TestANodeOutlastsItsInstanceAndCountsAgainstNothingMeanwhile(t *testing.T) {
	for name, end := range map[string]func(*rig){
		"deleted":            func(r *rig) { r.delete(&r.machines()[0]) },
		"ended from outside": func(r *rig) { r.inject(fault.Fault{Kind: fault.Terminate}) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, slowShutdowns(time.Minute))
			r.addRunningMachine("m")
			end(r)
			r.run(30 * time.Second)
			r.restart()
			r.run(25 * time.Second)
			nodes := r.nodes()
			if len(r.live()) != 0 || len(nodes) != 1 || nodes[0].DeletionTimestamp != nil || !nodes[0].Spec.Unschedulable {
				t.Fatalf("want a cordoned Node whose instance is shutting down, have %+v", nodes)
			}
			if snapshot := r.state.Snapshot(r.clock.Now(), r.settings.Policy); len(snapshot.Nodes) != 0 || snapshot.Used.Nodes != 0 {
				t.Errorf("budgets count %d nodes, and limits %d", len(snapshot.Nodes), snapshot.Used.Nodes)
			}
			r.run(10 * time.Second)
			r.wantPaired(0)
			if len(r.nodes()) != 0 {
				t.Error("the Node outlasts its terminated instance")
			}
		})
	}
}

func TestANodeDoesNotWaitForEverForItsInstance(t *testing.T) {
	r := newRig(t, slowShutdowns(time.Hour))
	machine, _ := r.addRunningMachine("m")
	r.delete(machine)
	r.run(6 * time.Minute)
	r.restart()
	r.inject(fault.Fault{Kind: fault.FailCall, Scope: fault.Scope{Action: "DescribeInstances"}})
	r.run(3 * time.Minute)
	if len(r.nodes()) != 1 {
		t.Fatal("the Node went while EC2 could not be asked")
	}
	r.run(2 * time.Minute)
	r.wantPaired(0)
	if len(r.nodes()) != 0 {
		t.Error("the Node is still there")
	}
}
