// Package autoscaling simulates EC2 Auto Scaling groups.
package autoscaling

import (
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/ec2"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

// Service holds the account's groups.
type Service struct {
	world  *core.World
	ec2    *ec2.Service
	groups map[string]*Group
	// members is by instance id.
	members map[string]*Member
}

// New returns a service with no group.
func New(world *core.World, compute *ec2.Service) *Service {
	s := &Service{world: world, ec2: compute, groups: map[string]*Group{}, members: map[string]*Member{}}
	compute.OnEnding = func(i *ec2.Instance) {
		if member := s.members[i.ID]; member != nil {
			member.Group.wake()
		}
	}
	return s
}

// API returns the service's actions.
func (s *Service) API() *core.API {
	return &core.API{Name: "autoscaling", Protocol: wire.Query, Actions: map[string]core.Handler{
		"CreateAutoScalingGroup":              core.ScopedOp(s.createGroup),
		"UpdateAutoScalingGroup":              onGroup(s, (*Group).update),
		"SetDesiredCapacity":                  onGroup(s, (*Group).setDesiredCapacity),
		"DeleteAutoScalingGroup":              onGroup(s, (*Group).delete),
		"SuspendProcesses":                    onGroup(s, (*Group).suspendProcesses),
		"SetInstanceProtection":               onGroup(s, (*Group).setInstanceProtection),
		"TerminateInstanceInAutoScalingGroup": core.ScopedOp(s.terminateInstance),
		"DescribeAutoScalingGroups":           core.Op(s.describeGroups),
		"DescribeAutoScalingInstances":        core.Op(s.describeInstances),
		"DescribeScalingActivities":           core.Op(s.describeActivities),
		"CreateOrUpdateTags":                  core.ScopedOp(s.changeTags),
		"DeleteTags":                          core.ScopedOp(s.changeTags),
	}}
}

// Member returns the member that an instance is, or nil.
func (s *Service) Member(instanceID string) *Member { return s.members[instanceID] }

func (s *Service) group(name string) (*Group, error) {
	if s.groups[name] == nil {
		return nil, invalid("AutoScalingGroup name not found - AutoScalingGroup '%s' not found", name)
	}
	return s.groups[name], nil
}

// onGroup makes the handler of an action that changes the group that it names.
func onGroup[In, Out any](s *Service, change func(*Group, *core.Call, In) (Out, error)) core.Handler {
	return core.ScopedOp(func(c *core.Call, in In) (out Out, _ error) {
		g, err := s.group(c.Form.Get("AutoScalingGroupName"))
		if err != nil {
			return out, err
		}
		if err := c.Authorize(g.access(nil)); err != nil {
			return out, err
		}
		defer g.wake()
		return change(g, c, in)
	})
}

// pageInput is what every Describe action takes.
type pageInput struct {
	MaxRecords int
	NextToken  string
}

func (in pageInput) paging(most, usual int) core.Paging {
	return core.Paging{Requested: in.MaxRecords, Token: in.NextToken, Max: most, Default: usual}
}

func invalid(format string, args ...any) error { return wire.Query.Invalid(format, args...) }
