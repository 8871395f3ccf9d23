package machines_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	"github.com/fleetwright/fleetwright/test/fixtures/testrig"
)

var createFleet = fault.Scope{Action: "CreateFleet"}

func TestMachinesWithTheSameRequestShareACall(t *testing.T) {
	r := newRig(t)
	r.addMachines("a", 20)
	r.addMachines("b", 5, spot)
	r.run(0)
	r.wantPaired(25)
	if calls := r.calls("ec2:CreateFleet"); calls != 2 {
		t.Errorf("%d calls, want 2", calls)
	}
	r.run(10 * time.Second)
	before := r.writes.Load()
	r.run(10 * time.Minute)
	if r.writes.Load() != before {
		t.Errorf("%d writes while nothing changed", r.writes.Load()-before)
	}
}

func TestAStreamOfMachinesIsGathered(t *testing.T) {
	r := newRig(t)
	for i := range 60 {
		r.addMachines(fmt.Sprint("m", i), 1)
		r.run(100 * time.Millisecond)
	}
	r.run(4 * time.Second)
	r.wantPaired(60)
	if calls := r.calls("ec2:CreateFleet"); calls > 7 {
		t.Errorf("%d calls, want at most 7", calls)
	}
}

func TestATrickleOfMachinesIsNotDelayed(t *testing.T) {
	r := newRig(t)
	for i := range 8 {
		r.addMachines(fmt.Sprint("m", i), 1)
		r.run(0)
		r.wantPaired(i + 1)
		r.run(time.Second)
	}
}

func TestStatusDescribesWhatWasReallyLaunched(t *testing.T) {
	r := newRig(t)
	r.addProvisioner("half", func(spec *v1alpha1.ProvisionerSpec) {
		spec.Pricing.Adjustments = []v1alpha1.PriceAdjustment{{Percent: lo.ToPtr[int32](-50)}}
	})
	r.run(time.Second)
	r.inject(fault.Fault{Kind: fault.NoCapacity, Scope: fault.Scope{InstanceType: "m5.large"}})
	r.addMachines("m", 1, func(spec *v1alpha1.MachineSpec) {
		spec.Provisioner = "half"
		spec.Candidates = append(spec.Candidates, v1alpha1.Candidate{InstanceType: "r5.large", Zones: []string{"us-east-1b"}})
	})
	r.run(0)
	r.wantPaired(1)
	got, instance := r.machines()[0].Status, r.sim.Instances()[0]
	got.Conditions, got.Batch = nil, nil
	if diff := cmp.Diff(v1alpha1.MachineStatus{
		InstanceID: instance.ID, ProviderID: "aws:///us-east-1b/" + instance.ID, InstanceType: "r5.large", Zone: "us-east-1b",
		CapacityType: v1alpha1.OnDemand, PricePerHour: "0.063", ImageID: instance.ImageID, SubnetID: instance.SubnetID,
		SecurityGroups: r.provisioner("half").Status.SecurityGroups,
	}, got); diff != "" {
		t.Error(diff)
	}
}

func TestAMachineSettledBeforeTheCatalogLoadsGetsItsPriceLater(t *testing.T) {
	r := newRig(t)
	r.addMachines("m", 1)
	r.trip = func(point string) error {
		r.dead = point == "after ec2:CreateFleet"
		if r.dead {
			return testrig.ErrKilled
		}
		return nil
	}
	r.run(0)
	r.inject(fault.Fault{Kind: fault.FailCall, Scope: fault.Scope{Action: "DescribeInstanceTypes"}, For: time.Minute})
	r.restart()
	r.run(10 * time.Second)
	r.wantPaired(1)
	r.run(2 * time.Minute)
	if r.machines()[0].Status.PricePerHour != "0.096" {
		t.Errorf("price = %q, want 0.096", r.machines()[0].Status.PricePerHour)
	}
}

func TestARefusalIsRememberedAtItsScope(t *testing.T) {
	for name, test := range map[string]struct {
		fault fault.Fault
		want  cluster.Scope
	}{
		"a pool": {
			fault.Fault{Kind: fault.NoCapacity}, cluster.Scope{CapacityType: v1alpha1.Spot, InstanceType: "m5.large", Zone: "us-east-1a"},
		},
		"spot role": {
			fault.Fault{Kind: fault.NoCapacity, Code: "AuthFailure.ServiceLinkedRoleCreationNotPermitted"},
			cluster.Scope{CapacityType: v1alpha1.Spot},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.inject(test.fault)
			r.addMachines("m", 2, spot)
			r.run(0)
			r.wantPaired(0)
			if got := r.state.Shortages(r.clock.Now()); len(got) != 1 || got[0].Scope != test.want {
				t.Errorf("shortages = %+v, want one for %+v", got, test.want)
			}
			if backoff := r.provisioner("default").Status.Backoff; backoff != nil {
				t.Errorf("the Provisioner backs off (%s), though it has other offerings", backoff.Message)
			}
			if got := r.state.Shortages(r.clock.Now().Add(r.settings.ShortageTTL + time.Second)); len(got) != 0 {
				t.Errorf("%+v never expire", got)
			}
		})
	}
}

func TestAFailureThatAUserMustFixPausesTheProvisionerUntilItIsEdited(t *testing.T) {
	for _, action := range []string{"CreateFleet", "CreateLaunchTemplate"} {
		t.Run(action, func(t *testing.T) {
			r := newRig(t)
			r.inject(fault.Fault{Kind: fault.FailCall, Scope: fault.Scope{Action: action}, Code: "UnauthorizedOperation"})
			r.addMachines("m", 2)
			r.run(0)
			r.wantPaired(0)
			backoff := lo.FromPtr(r.provisioner("default").Status.Backoff)
			if backoff.Failures != 1 || !strings.Contains(backoff.Message, "UnauthorizedOperation") {
				t.Fatalf("backoff = %+v, want one failure that names the error", backoff)
			}
			r.edit("default", func(spec *v1alpha1.ProvisionerSpec) { spec.Provider.Context = "fixed" })
			if backoff := r.provisioner("default").Status.Backoff; backoff != nil {
				t.Errorf("backoff = %+v after an edit", backoff)
			}
		})
	}
}

func TestPassingFailuresAreWaitedOut(t *testing.T) {
	for _, f := range []fault.Fault{
		{Kind: fault.Throttle, Scope: createFleet},
		{Kind: fault.ThrottleInReply},
		{Kind: fault.LoseReply, Scope: createFleet},
		{Kind: fault.FailCall, Scope: fault.Scope{Action: "ec2:*"}},
	} {
		t.Run(string(f.Kind), func(t *testing.T) {
			r := newRig(t)
			f.For = time.Minute
			r.inject(f)
			r.addMachines("m", 3)
			r.run(2 * time.Minute)
			r.wantPaired(3)
			if launched, calls := len(r.sim.Instances()), r.calls("ec2:CreateFleet"); launched != 3 || calls > 50 {
				t.Errorf("%d instances from %d calls, want 3 from a few", launched, calls)
			}
		})
	}
}

func TestAnInstanceThatTurnsUpAfterTheLaunchTimeoutIsTerminated(t *testing.T) {
	r := newRig(t, func(r *rig) { r.settings.LaunchTimeout = time.Minute })
	r.inject(fault.Fault{Kind: fault.LateVisibility, Delay: 3 * time.Minute})
	r.inject(fault.Fault{Kind: fault.LoseReply, Scope: createFleet})
	r.addMachines("m", 2)
	r.run(2 * time.Minute)
	machines := r.machines()
	if len(machines) != 2 || machines[0].DeletionTimestamp == nil || r.provisioner("default").Status.Backoff == nil {
		t.Fatalf("want both Machines deleted but kept, and a backoff; have %+v", machines)
	}
	r.run(2 * time.Minute)
	r.wantPaired(0)
}

func TestAMachineThatCannotBeWrittenHoldsUpNoOther(t *testing.T) {
	r := newRig(t)
	r.addMachines("m", 4)
	r.trip = func(point string) error {
		if point == "before status m-2" {
			return errors.New("a webhook refuses")
		}
		return nil
	}
	r.run(10 * time.Second)
	if live := r.live(); len(live) != 3 {
		t.Errorf("%d instances, want 3", len(live))
	}
	r.trip = nil
	r.run(time.Minute)
	r.wantPaired(4)
}

func TestManyDifferentMachinesDoNotAllWaitOnAWSAtOnce(t *testing.T) {
	r := newRig(t, func(r *rig) { r.tripBlocks = true })
	for i := range 40 {
		r.addMachines(fmt.Sprint("kind", i), 1, func(spec *v1alpha1.MachineSpec) { spec.Fingerprint = fmt.Sprint(i) })
	}
	open := 0
	stall := sync.OnceFunc(func() { // Every call waits until the first one goes on.
		time.Sleep(time.Second)
		open = lo.CountBy(r.machines(), func(m v1alpha1.Machine) bool { return m.AwaitsLaunch() })
	})
	r.trip = func(point string) error {
		if point == "before ec2:CreateFleet" {
			stall()
		}
		return nil
	}
	r.run(4 * time.Minute)
	r.wantPaired(40)
	if open == 0 || open > 16 {
		t.Errorf("%d batches were open at once", open)
	}
}

func TestASlowCallHoldsUpNoLaterBatch(t *testing.T) {
	r := newRig(t, func(r *rig) { r.tripBlocks = true })
	r.addMachines("slow", 1)
	var stalled, overtaken atomic.Bool
	r.trip = func(point string) error {
		if point != "before ec2:CreateFleet" || stalled.Swap(true) {
			return nil
		}
		r.state.Update(r.addMachines("later", 1)[0])
		for limit := time.Now().Add(20 * time.Second); !overtaken.Load() && time.Now().Before(limit); time.Sleep(10 * time.Millisecond) {
			r.clock.Step(100 * time.Millisecond)
			overtaken.Store(len(r.live()) == 1)
		}
		return nil
	}
	r.run(0)
	r.wantPaired(2)
	if !overtaken.Load() {
		t.Error("the later batch waited for the slow one")
	}
}
