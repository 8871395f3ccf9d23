package machines_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	"github.com/fleetwright/fleetwright/test/fixtures/testrig"
)

// circumstance is what else goes wrong while three Machines are launched.
type circumstance struct {
	fault    fault.Fault
	downtime time.Duration
	// deleted holds the indexes of the Machines that are deleted while the controller is down.
	deleted []int
	// want is the number of Machines in the end, and most is how many instances may ever have been launched.
	want, most int
}

var circumstances = map[string]circumstance{
	"nothing":         {want: 3, most: 3},
	"late visibility": {fault: fault.Fault{Kind: fault.LateVisibility, Delay: 2 * time.Minute}, want: 3, most: 3},
	"a short reply":   {fault: fault.Fault{Kind: fault.Quota, VCPUs: 4}, want: 2, most: 2},
	"a lost reply": {
		fault: fault.Fault{Kind: fault.LoseReply, Scope: fault.Scope{Action: "CreateFleet"}, Count: 1}, want: 3, most: 3,
	},
	"a deleted leader":   {fault: fault.Fault{Kind: fault.LateVisibility}, deleted: []int{0}, want: 2, most: 3},
	"a deleted follower": {deleted: []int{1}, want: 2, most: 3},
	"all deleted":        {fault: fault.Fault{Kind: fault.LateVisibility}, deleted: []int{0, 1, 2}, most: 3},
	"a forgotten token":  {downtime: 72 * time.Hour, want: 3, most: 3},
}

// begin sets a launch up, and calls strike at the point with the given number. It returns the points passed.
func (c circumstance) begin(t *testing.T, at int, strike func(*rig) error) (*rig, []*v1alpha1.Machine, []string) {
	r := newRig(t, func(r *rig) {
		// Neither the sweep nor the timeout may hide what launching got wrong.
		r.settings.OrphanGracePeriod, r.settings.LaunchTimeout = 1000*time.Hour, 1000*time.Hour
	})
	if c.fault.Kind != "" {
		r.inject(c.fault)
	}
	members := r.addMachines("m", 3)
	var points []string
	r.trip = func(point string) error {
		points = append(points, point)
		if len(points)-1 == at {
			return strike(r)
		}
		return nil
	}
	r.run(time.Second)
	return r, members, points
}

func (c circumstance) check(r *rig) {
	r.Helper()
	r.run(3 * time.Minute)
	r.wantPaired(c.want)
	if launched := len(r.sim.Instances()); launched > c.most {
		r.Errorf("%d instances were launched, want at most %d", launched, c.most)
	}
}

// A kill after a call has taken effect, and before its reply, is a kill during it.
func TestAKillAtAnyPointNeitherLeaksNorDoubles(t *testing.T) {
	for name, c := range circumstances {
		_, _, points := c.begin(t, -1, nil)
		for at, point := range points {
			t.Run(fmt.Sprintf("%s/%d %s", name, at, point), func(t *testing.T) {
				t.Parallel()
				r, members, _ := c.begin(t, at, func(r *rig) error {
					r.dead = true
					return testrig.ErrKilled
				})
				if !r.dead {
					t.Fatal("the point was never reached")
				}
				for _, index := range c.deleted {
					r.delete(members[index])
				}
				r.clock.Step(c.downtime)
				r.restart()
				c.check(r)
			})
		}
	}
}

func TestAnErrorAtAnyPointNeitherLeaksNorDoubles(t *testing.T) {
	for _, name := range []string{"late visibility", "a short reply"} {
		c := circumstances[name]
		_, _, points := c.begin(t, -1, nil)
		for at, point := range points {
			t.Run(fmt.Sprintf("%s/%d %s", name, at, point), func(t *testing.T) {
				t.Parallel()
				r, _, _ := c.begin(t, at, func(*rig) error { return errors.New("connection reset") })
				c.check(r)
			})
		}
	}
}

func TestADeletionAtAnyPointNeitherLeaksNorDoubles(t *testing.T) {
	c := circumstance{want: 2, most: 3}
	_, _, points := c.begin(t, -1, nil)
	for victim := range 2 {
		for at, point := range points {
			t.Run(fmt.Sprintf("m-%d/%d %s", victim, at, point), func(t *testing.T) {
				t.Parallel()
				r, _, _ := c.begin(t, at, func(r *rig) error {
					r.delete(&r.machines()[victim])
					return nil
				})
				c.check(r)
			})
		}
	}
}
