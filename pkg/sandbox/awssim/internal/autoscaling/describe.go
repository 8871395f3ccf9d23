package autoscaling

import (
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/ec2"
)

type memberView struct {
	InstanceID, InstanceType, ImageID, AvailabilityZone, LifecycleState, HealthStatus, AutoScalingGroupName string
	LaunchTemplate                                                                                          ec2.TemplateRef
	ProtectedFromScaleIn                                                                                    bool
}

func (m *Member) view() memberView {
	i := m.Instance
	health := "Unhealthy"
	if i.Alive() {
		health = "Healthy"
	}
	return memberView{i.ID, i.Type.Name, i.Image.ImageID, m.zone(), m.State, health, "", i.Version.Ref(), m.protected}
}

type suspension struct{ ProcessName, SuspensionReason string }

type groupView struct {
	Settings
	AutoScalingGroupName, AutoScalingGroupARN, Status string
	CreatedTime                                       time.Time
	AvailabilityZones                                 []string
	Instances                                         []memberView
	SuspendedProcesses                                []suspension
	Tags                                              []Tag
}

func (g *Group) view() groupView {
	v := groupView{
		Settings: g.Settings, AutoScalingGroupName: g.Name, AutoScalingGroupARN: g.arn,
		CreatedTime: g.created, AvailabilityZones: g.Zones(), Tags: core.Sorted(g.tags),
		Instances: lo.Map(g.Members, func(m *Member, _ int) memberView { return m.view() }),
	}
	slices.SortFunc(v.Instances, func(a, b memberView) int { return strings.Compare(a.InstanceID, b.InstanceID) })
	if g.deleting {
		v.Status = "Delete in progress"
	}
	if g.rebalanceSuspended {
		v.SuspendedProcesses = []suspension{{rebalanceProcess, "User suspended"}}
	}
	return v
}

type groupsInput struct {
	pageInput
	AutoScalingGroupNames []string
}

type groupsOutput struct {
	AutoScalingGroups []groupView
	NextToken         string
}

func (s *Service) describeGroups(c *core.Call, in groupsInput) (groupsOutput, error) {
	groups := lo.Filter(lo.Values(s.groups), func(g *Group, _ int) bool { return core.AnyOrAmong(g.Name, in.AutoScalingGroupNames) })
	page, next, err := core.UnorderedPage(s.world, c, in.paging(100, 50), groups, func(g *Group) string { return g.Name })
	return groupsOutput{lo.Map(page, func(g *Group, _ int) groupView { return g.view() }), next}, err
}

type instancesInput struct {
	pageInput
	InstanceIDs []string
}

type instancesOutput struct {
	AutoScalingInstances []memberView
	NextToken            string
}

func (s *Service) describeInstances(c *core.Call, in instancesInput) (instancesOutput, error) {
	members := lo.Filter(lo.Values(s.members), func(m *Member, _ int) bool { return core.AnyOrAmong(m.Instance.ID, in.InstanceIDs) })
	page, next, err := core.UnorderedPage(s.world, c, in.paging(50, 50), members, func(m *Member) string { return m.Instance.ID })
	return instancesOutput{lo.Map(page, func(m *Member, _ int) memberView {
		v := m.view()
		v.AutoScalingGroupName = m.Group.Name
		v.HealthStatus = strings.ToUpper(v.HealthStatus) // Only this action writes it in upper case.
		return v
	}), next}, err
}
