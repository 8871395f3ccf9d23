package elb

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/ec2"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

const instanceTargets = "instance"

type target struct {
	ID   string
	Port int
}

type registration struct {
	since    time.Time
	draining bool
}

type targetsInput struct{ Targets []target }

// withPorts gives the group's port to the targets that name none.
func (g *group) withPorts(targets []target) []target {
	for i := range targets {
		targets[i].Port = cmp.Or(targets[i].Port, g.Port)
	}
	return targets
}

func (g *group) sortedTargets() []target {
	return slices.SortedFunc(maps.Keys(g.targets), func(a, b target) int { return cmp.Or(cmp.Compare(a.ID, b.ID), a.Port-b.Port) })
}

func (s *Service) register(g *group, in targetsInput) (core.None, error) {
	for _, t := range in.Targets {
		i := s.ec2.Instance(t.ID)
		if g.TargetType == instanceTargets && (i == nil || i.State != ec2.Running || i.Subnet.VpcID != g.VpcID) {
			return core.None{}, wire.Errorf("InvalidTarget", "The target '%s' is not a running instance in the target group's VPC", t.ID)
		}
	}
	for _, t := range g.withPorts(in.Targets) {
		if current := g.targets[t]; current == nil || current.draining {
			g.targets[t] = &registration{since: s.world.Now}
		}
	}
	return core.None{}, nil
}

func (s *Service) deregister(g *group, in targetsInput) (core.None, error) {
	for _, t := range g.withPorts(in.Targets) {
		leaving := g.targets[t]
		if leaving == nil || leaving.draining {
			continue
		}
		leaving.draining = true
		s.world.After(g.delay, func() {
			if g.targets[t] == leaving {
				delete(g.targets, t)
			}
		})
	}
	return core.None{}, nil
}

type health struct{ State, Reason string }

type healthDescription struct {
	Target       target
	TargetHealth health
}

type healthOutput struct{ TargetHealthDescriptions []healthDescription }

func (s *Service) describeHealth(g *group, in targetsInput) (out healthOutput, _ error) {
	targets := g.withPorts(in.Targets)
	if len(targets) == 0 {
		targets = g.sortedTargets()
	}
	for _, t := range targets {
		out.TargetHealthDescriptions = append(out.TargetHealthDescriptions, healthDescription{t, s.healthOf(g, t)})
	}
	return out, nil
}

func (s *Service) healthOf(g *group, t target) health {
	registered, i := g.targets[t], s.ec2.Instance(t.ID)
	switch {
	case registered == nil:
		return health{"unused", "Target.NotRegistered"}
	case registered.draining:
		return health{"draining", "Target.DeregistrationInProgress"}
	case g.TargetType == instanceTargets && (i == nil || !i.Alive()):
		return health{"unused", "Target.InvalidState"}
	case s.world.Now.Sub(registered.since) < s.world.Transition:
		return health{"initial", "Elb.RegistrationInProgress"}
	case i != nil && s.ec2.Unhealthy(i):
		return health{"unhealthy", "Target.FailedHealthChecks"}
	default:
		return health{State: "healthy"}
	}
}

// States returns the state of every target, by its id and then by its group's name.
func (s *Service) States() map[string]map[string]string {
	states := map[string]map[string]string{}
	for name, g := range s.groups {
		for _, t := range g.sortedTargets() {
			if states[t.ID] == nil {
				states[t.ID] = map[string]string{}
			}
			states[t.ID][name] = s.healthOf(g, t).State
		}
	}
	return states
}
