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
	health := lo.Ternary(i.Alive() || m.Group.suspended["HealthCheck"], "Healthy", "Unhealthy")
	return memberView{i.ID, i.Type.Name, i.Image.ImageID, m.zone(), m.State, health, "", i.Version.Ref(), m.protected}
}

type suspension struct{ ProcessName, SuspensionReason string }

type groupView struct {
	Settings
	AutoScalingGroupName, AutoScalingGroupARN, Status string
	CreatedTime                                       time.Time
	AvailabilityZones, TerminationPolicies            []string
	Instances                                         []memberView
	SuspendedProcesses                                []suspension
	Tags                                              []Tag
}

func (g *Group) view(withInstances bool) groupView {
	v := groupView{
		Settings: g.Settings, AutoScalingGroupName: g.Name, AutoScalingGroupARN: g.arn, Status: lo.Ternary(g.deleting, "Delete in progress", ""),
		CreatedTime: g.created, AvailabilityZones: g.Zones(), TerminationPolicies: []string{"Default"}, Tags: core.Sorted(g.tags),
		SuspendedProcesses: lo.FilterMap(processes, func(name string, _ int) (suspension, bool) {
			return suspension{name, "User suspended"}, g.suspended[name]
		}),
	}
	if withInstances {
		v.Instances = lo.Map(g.Members, func(m *Member, _ int) memberView { return m.view() })
		slices.SortFunc(v.Instances, func(a, b memberView) int { return strings.Compare(a.InstanceID, b.InstanceID) })
	}
	return v
}

type groupsInput struct {
	pageInput
	AutoScalingGroupNames []string
	Filters               []filter
	IncludeInstances      *bool
}

type groupsOutput struct {
	AutoScalingGroups []groupView
	NextToken         string
}

func (s *Service) describeGroups(c *core.Call, in groupsInput) (groupsOutput, error) {
	if len(in.AutoScalingGroupNames) > max(in.MaxRecords, 50) {
		return groupsOutput{}, invalid("The number of group names that may be passed in is limited to 50, or to MaxRecords")
	}
	groups := lo.Filter(lo.Values(s.groups), func(g *Group, _ int) bool { return core.AnyOrAmong(g.Name, in.AutoScalingGroupNames) })
	for _, f := range in.Filters {
		key, byTag := strings.CutPrefix(f.Name, "tag:")
		if !byTag && f.Name != "tag-key" && f.Name != "tag-value" {
			return groupsOutput{}, invalid("Filter type %s is not correct.", f.Name)
		}
		groups = lo.Filter(groups, func(g *Group, _ int) bool {
			return lo.SomeBy(lo.Values(g.tags), func(t Tag) bool {
				return (!byTag || t.Key == key) && slices.Contains(f.Values, lo.Ternary(f.Name == "tag-key", t.Key, *t.Value))
			})
		})
	}
	page, next, err := core.UnorderedPage(s.world, c, in.paging(100, 50), groups, func(g *Group) string { return g.Name })
	return groupsOutput{lo.Map(page, func(g *Group, _ int) groupView { return g.view(lo.FromPtrOr(in.IncludeInstances, true)) }), next}, err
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
	if len(in.InstanceIDs) > 50 {
		return instancesOutput{}, invalid("The number of instance ids that may be passed in is limited to 50")
	}
	members := lo.Filter(lo.Values(s.members), func(m *Member, _ int) bool { return core.AnyOrAmong(m.Instance.ID, in.InstanceIDs) })
	page, next, err := core.UnorderedPage(s.world, c, in.paging(50, 50), members, func(m *Member) string { return m.Instance.ID })
	return instancesOutput{lo.Map(page, func(m *Member, _ int) memberView {
		v := m.view()
		v.AutoScalingGroupName, v.HealthStatus = m.Group.Name, strings.ToUpper(v.HealthStatus) // Only this action shouts.
		return v
	}), next}, err
}
