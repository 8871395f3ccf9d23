package autoscaling

import (
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/ec2"
)

// The states of a member. Pending and Terminating also have a :Wait and a :Proceed form, for hooks.
const (
	Pending         = "Pending"
	InService       = "InService"
	Terminating     = "Terminating"
	TerminatingWait = Terminating + ":Wait"
)

// Member is an instance in a group.
type Member struct {
	Group    *Group
	Instance *ec2.Instance
	State    string

	protected bool
	// since is when it came into service.
	since    time.Time
	activity *activity
	// waits is by the name of the hook.
	waits map[string]*wait
}

// Leaving reports whether the member is being terminated.
func (m *Member) Leaving() bool { return strings.HasPrefix(m.State, Terminating) }

func (m *Member) zone() string { return m.Instance.Subnet.AvailabilityZone }

func (g *Group) addMember(instance *ec2.Instance, cause string) {
	m := &Member{
		Group: g, Instance: instance, protected: *g.NewInstancesProtectedFromScaleIn,
		activity: g.begin("Launching a new EC2 instance: "+instance.ID, cause),
	}
	g.Members, g.members[instance.ID] = append(g.Members, m), m
	m.enter(Pending, func() { m.awaitHooks(Launching) })
}

// enter takes the next step after one transition, unless the member's state has changed by then.
func (m *Member) enter(state string, next func()) {
	m.State = state
	m.Group.world.Soon(func() {
		if m.State == state {
			next()
		}
	})
}

// Terminate takes the member out of service, without changing the desired capacity.
func (m *Member) Terminate(cause string) {
	g := m.Group
	g.wake()
	if m.Leaving() {
		return
	}
	m.activity.end(g.world.Now, "Cancelled", "The instance was terminated before it came into service.")
	m.activity, m.waits = g.begin("Terminating EC2 instance: "+m.Instance.ID, cause), nil
	m.enter(Terminating, func() { m.awaitHooks(Ending) })
}

// proceed is what follows the hooks, if there were any.
func (m *Member) proceed() {
	g := m.Group
	if !m.Leaving() {
		m.State, m.since = InService, g.world.Now
		m.activity.end(g.world.Now, "Successful", "")
		g.wake()
		return
	}
	g.ec2.Terminate(m.Instance)
	g.world.Soon(func() {
		g.Members = lo.Without(g.Members, m)
		delete(g.members, m.Instance.ID)
		m.activity.end(g.world.Now, "Successful", "")
		g.wake()
	})
}
