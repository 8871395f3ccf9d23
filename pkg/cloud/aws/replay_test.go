package aws_test

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
)

var loseFleetReply = fault.Fault{Kind: fault.LoseReply, Count: 1, Scope: fault.Scope{Action: "CreateFleet"}}

func (a *account) wantOpen(batch v1alpha1.Batch) {
	a.t.Helper()
	if outcome, err := a.Launch(a.t.Context(), batch); err == nil {
		a.t.Fatalf("the batch was settled with %+v", outcome)
	}
}

func (a *account) wantExactly(outcome cloud.Outcome, count int) {
	a.t.Helper()
	if got, alive := idsOf(outcome.Instances), a.alive(); len(got) != count || !slices.Equal(got, alive) {
		a.t.Fatalf("the outcome has %v and %v run, want the same %d", got, alive, count)
	}
}

func TestALostReplyIsReplayedIdentically(t *testing.T) {
	a := newAccount(t)
	batch := a.prepare(a.order(v1alpha1.Provider{Tags: map[string]string{"a": "1", "b": "2", "c": "3"}}, 3, "m5.large", "m5.xlarge"))
	a.inject(fault.Fault{Kind: fault.LateVisibility})
	a.inject(loseFleetReply)
	a.wantOpen(batch)
	first := a.lastForm("ec2:CreateFleet").Encode()
	a.restart()
	a.wantExactly(a.send(batch), 3)
	if a.calls("ec2:CreateFleet") != 2 || a.lastForm("ec2:CreateFleet").Encode() != first {
		t.Error("the replay differs from the first call")
	}
}

func TestAnOldBatchIsFoundByItsTagAndNotSentAgain(t *testing.T) {
	a := newAccount(t)
	batch := a.prepare(a.order(v1alpha1.Provider{}, 5, "m5.large"))
	a.inject(fault.Fault{Kind: fault.Quota, VCPUs: 4})
	a.inject(loseFleetReply)
	a.wantOpen(batch)
	a.sim.ClearFaults()
	a.clock.Step(48 * time.Hour)
	a.restart()
	outcome := a.send(batch)
	a.wantExactly(outcome, 2)
	if a.calls("ec2:CreateFleet") != 1 || len(outcome.Failures) != 1 || outcome.Failures[0].Kind != cloud.Transient {
		t.Errorf("%d calls, failures %v", a.calls("ec2:CreateFleet"), outcome.Failures)
	}
}

func TestARefusedReplayWaitsForTheFirstCallsInstances(t *testing.T) {
	for _, code := range []string{
		"UnauthorizedOperation", "InvalidLaunchTemplateId.NotFound", "MaxFleetCountExceeded", "IdempotentParameterMismatch",
	} {
		a := newAccount(t)
		batch := a.prepare(a.order(v1alpha1.Provider{}, 2, "m5.large"))
		a.inject(fault.Fault{Kind: fault.LateVisibility, Delay: 4 * time.Minute})
		a.inject(loseFleetReply)
		a.wantOpen(batch)
		a.failCall("CreateFleet", code)
		a.wantOpen(batch)
		a.restart()
		a.clock.Step(3 * time.Minute)
		a.wantOpen(batch)
		a.clock.Step(2 * time.Minute)
		a.wantExactly(a.send(batch), 2)
	}
}

func TestARefusedReplayIsDefiniteOnceNothingShows(t *testing.T) {
	a := newAccount(t)
	batch := a.prepare(a.order(v1alpha1.Provider{}, 2, "m5.large"))
	a.restart()
	a.failCall("CreateFleet", "UnauthorizedOperation")
	a.wantOpen(batch)
	a.clock.Step(5 * time.Minute)
	if outcome := a.send(batch); len(outcome.Instances) > 0 || outcome.Failures[0].Kind != cloud.Unauthorized {
		t.Errorf("got %+v", outcome)
	}
}

func TestARefusedFirstCallIsDefiniteAndStaysSo(t *testing.T) {
	a := newAccount(t)
	batch := a.prepare(a.order(v1alpha1.Provider{}, 2, "m5.large"))
	a.inject(fault.Fault{Kind: fault.Throttle, Scope: fault.Scope{Action: "CreateFleet"}})
	a.wantOpen(batch)
	a.sim.ClearFaults()
	a.failCall("CreateFleet", "UnauthorizedOperation")
	a.wantExactly(a.send(batch), 0)
	a.sim.ClearFaults()
	a.wantExactly(a.send(batch), 0)
	if listings := a.calls("ec2:DescribeInstances"); listings > 0 {
		t.Errorf("a batch that was never unconfirmed cost %d listings", listings)
	}
}

func TestOnlyAFreshTokenIsReplayedWhileListingsFail(t *testing.T) {
	a := newAccount(t)
	order := a.order(v1alpha1.Provider{}, 1, "m5.large")
	fresh, old := a.prepare(order), a.prepare(order)
	a.inject(loseFleetReply)
	a.wantOpen(fresh)
	a.failCall("DescribeInstances", "")
	a.wantExactly(a.send(fresh), 1)
	a.restart()
	a.wantOpen(old)
}

// Whatever happens between the calls, a definite outcome names exactly the instances that exist.
func TestAnOutcomeNamesEveryInstance(t *testing.T) {
	t.Parallel()
	fleet := fault.Scope{Action: "CreateFleet"}
	faults := []fault.Fault{
		loseFleetReply,
		{Kind: fault.FailCall, Count: 1, Scope: fleet},
		{Kind: fault.FailCall, Count: 2, Scope: fleet, Code: "UnauthorizedOperation"},
		{Kind: fault.FailCall, Count: 3, Scope: fault.Scope{Action: "DescribeInstances"}},
		{Kind: fault.Throttle, Count: 3, Scope: fleet},
		{Kind: fault.ThrottleInReply, Count: 1},
		{Kind: fault.LateVisibility, Delay: 4 * time.Minute},
		{Kind: fault.Quota, VCPUs: 4, For: time.Minute},
	}
	rapid.Check(t, func(r *rapid.T) {
		a := newAccount(t)
		batch := a.prepare(a.order(v1alpha1.Provider{}, 3, "m5.large"))
		a.inject(loseFleetReply)
		for attempt := 0; attempt < 20; attempt++ {
			if attempt < 6 {
				for _, f := range rapid.SliceOfN(rapid.SampledFrom(faults), 0, 3).Draw(r, "faults") {
					a.inject(f)
				}
				if rapid.Bool().Draw(r, "restart") {
					a.restart()
				}
			}
			if outcome, err := a.Launch(t.Context(), batch); err == nil {
				if got := idsOf(outcome.Instances); len(got) > 3 || !slices.Equal(got, a.alive()) {
					r.Fatalf("the outcome has %v, and %v run", got, a.alive())
				}
				return
			}
			a.clock.Step(rapid.SampledFrom([]time.Duration{time.Second, time.Minute, 6 * time.Minute, 48 * time.Hour}).Draw(r, "pause"))
			if attempt >= 6 {
				a.sim.ClearFaults()
				a.clock.Step(time.Minute)
			}
		}
		r.Fatal("the batch never settled")
	})
}
