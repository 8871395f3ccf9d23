package autoscaling

import (
	"strings"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/ec2"
)

// The states of a member.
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
	activity  *activity
}

// Leaving reports whether the member is being terminated.
func (m *Member) Leaving() bool { return strings.HasPrefix(m.State, Terminating) }

func (m *Member) zone() string { return m.Instance.Subnet.AvailabilityZone }

func (g *Group) addMember(instance *ec2.Instance, cause string) {
	m := &Member{
		Group: g, Instance: instance, protected: *g.NewInstancesProtectedFromScaleIn,
		activity: g.begin("Launching a new EC2 instance: "+instance.ID, cause),
	}
	g.Members = append(g.Members, m)
	g.members[instance.ID] = m
	m.enter(Pending, func() {
		m.State = InService
		m.activity.end(g.world.Now, "Successful", "")
		g.wake()
	})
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
	m.activity = g.begin("Terminating EC2 instance: "+m.Instance.ID, cause)
	m.enter(Terminating, func() {
		if g.OnTerminating == nil || g.deleting {
			m.endInstance()
			return
		}
		m.State = TerminatingWait
		g.OnTerminating(m)
	})
}

// Release lets a member in Terminating:Wait go on to terminate. It does nothing in any other state.
func (m *Member) Release() {
	if m.State == TerminatingWait {
		m.enter(Terminating+":Proceed", m.endInstance)
	}
}

func (m *Member) endInstance() {
	g := m.Group
	g.ec2.Terminate(m.Instance)
	g.world.Soon(func() {
		g.Members = lo.Without(g.Members, m)
		delete(g.members, m.Instance.ID)
		m.activity.end(g.world.Now, "Successful", "")
		g.wake()
	})
}
