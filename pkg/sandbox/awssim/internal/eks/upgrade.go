package eks

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/autoscaling"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/ec2"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

type versionInput struct {
	groupName
	ClientRequestToken, Version, ReleaseVersion string
	LaunchTemplate                              *templateRef
}

func (s *Service) updateNodegroupVersion(c *core.Call, in versionInput) (updateOutput, error) {
	g, err := s.openGroup(c, in.groupName)
	if err != nil {
		return updateOutput{}, err
	}
	return s.updateTokens.Once(s.World, c, in.ClientRequestToken, func() (updateOutput, error) {
		if err := g.checkUpdatable(); err != nil {
			return updateOutput{}, err
		}
		next, err := g.upgraded(in)
		if err != nil {
			return updateOutput{}, err
		}
		if err := s.tryTemplate(c, next); err != nil {
			return updateOutput{}, err
		}
		u := &upgrade{NodeGroup: g, update: s.newUpdate(g.updates, "VersionUpdate"), next: next}
		g.during(updating, u.step)
		return updateOutput{u.update}, nil
	})
}

// upgraded returns the spec that a request leads to.
func (g *NodeGroup) upgraded(in versionInput) (GroupSpec, error) {
	next, before := g.GroupSpec, lo.FromPtr(g.LaunchTemplate)
	next.Version, next.ReleaseVersion, next.LaunchTemplate = in.Version, in.ReleaseVersion, in.LaunchTemplate
	if in.LaunchTemplate == nil && g.LaunchTemplate != nil {
		next.LaunchTemplate = &templateRef{ID: before.ID, Version: before.Version}
	}
	if in.LaunchTemplate != nil && (g.LaunchTemplate == nil || in.LaunchTemplate.ID != before.ID) {
		return next, invalid("The launch template of a node group cannot be added or replaced, only moved to another version.")
	}
	base, err := g.pinTemplate(&next)
	if err != nil {
		return next, err
	}
	if err := g.pinImage(g.cluster, &next, base); err != nil || next.AmiType == customAMI {
		return next, err
	}
	minor := func(version string) int { return slices.Index(g.Versions, version) }
	release := func(spec GroupSpec) int {
		releases := g.EC2.ReleasesOfAMIType(spec.AmiType, spec.Version)
		return slices.IndexFunc(releases, func(i *ec2.Image) bool { return i.Release == spec.ReleaseVersion })
	}
	switch ahead := minor(next.Version) - minor(g.Version); {
	case ahead < 0 || ahead == 0 && release(next) < release(g.GroupSpec):
		return next, invalid("Requested Nodegroup version %s is older than its current %s", next.ReleaseVersion, g.ReleaseVersion)
	case minor(next.Version) > minor(g.cluster.Version):
		return next, invalid("Requested Nodegroup Kubernetes version %s is newer than the cluster's %s", next.Version, g.cluster.Version)
	case ahead > 1:
		return next, invalid("A node group moves one minor version at a time, and this one is at %s", g.Version)
	}
	return next, nil
}

// upgrade replaces a group's nodes. It raises the group's size, drains and terminates the old nodes a few at a
// time, and lowers the size again with the last of them.
type upgrade struct {
	*NodeGroup
	update *update
	next   GroupSpec

	started bool
	// before is the version of EKS's template that the group goes back to on a failure.
	before string
	old    []*autoscaling.Member
	// raised is what was added to the maximum, and surplus what is still added to the desired size.
	raised, surplus int
	progressed      time.Time
}

func (u *upgrade) step() {
	if !u.started {
		u.start()
		return
	}
	u.old = lo.Reject(u.old, func(m *autoscaling.Member, _ int) bool { return m.Leaving() })
	if len(u.draining) > 0 {
		u.terminateDrained()
		return
	}
	switch ready, problem := u.nodesReady(lo.Without(u.asg.Active(), u.old...), u.progressed); {
	case problem != nil:
		u.end(&issue{notJoined.Code, problem.Message})
	case ready && len(u.old) > 0:
		for _, m := range u.old[:min(len(u.old), u.unavailable())] {
			u.draining[m] = u.World.Now
		}
	case ready && len(u.asg.Members) == len(u.asg.Active()):
		u.end(nil)
	}
}

func (u *upgrade) start() {
	problem := u.injectedFailure()
	unchanged := u.next.Version == u.Version && u.next.ReleaseVersion == u.ReleaseVersion &&
		lo.FromPtr(u.next.LaunchTemplate) == lo.FromPtr(u.LaunchTemplate)
	var source autoscaling.Source
	if problem == nil && !unchanged {
		source, problem = u.source(u.next)
	}
	if problem != nil || unchanged {
		u.conclude(u.update, u.next, problem)
		return
	}
	u.started = true
	u.old = u.asg.Active()
	u.progressed = u.World.Now
	u.draining = map[*autoscaling.Member]time.Time{}
	u.before = u.asg.Template().Version
	u.raised = min(len(u.old), max(2*len(u.asg.Zones()), u.unavailable()))
	u.surplus = u.raised
	u.asg.SkipRebalance = true
	err := u.asg.Update(autoscaling.Settings{
		Source: source, MaxSize: new(*u.asg.MaxSize + u.raised), DesiredCapacity: new(*u.asg.DesiredCapacity + u.raised),
	})
	if err != nil {
		u.asg.SkipRebalance = false
		u.conclude(u.update, u.next, &issue{"Unknown", wire.AsError(err).Message})
	}
}

func (u *upgrade) unavailable() int {
	share := lo.FromPtr(u.UpdateConfig.MaxUnavailablePercentage) * (*u.asg.DesiredCapacity - u.surplus) / 100
	return cmp.Or(lo.FromPtr(u.UpdateConfig.MaxUnavailable), share, 1)
}

func (u *upgrade) terminateDrained() {
	left := len(u.old)
	u.draining = lo.PickByKeys(u.draining, u.old)
	for _, m := range u.old {
		since, chosen := u.draining[m]
		overdue := u.World.Now.Sub(since) >= drainTimeout
		switch {
		case !chosen:
		case u.drained(m.Instance):
			m.Instance.Drained = true
			delete(u.draining, m)
			u.remove(m, left <= u.surplus)
			left--
		case overdue:
			u.end(&issue{
				"PodEvictionFailure", "Reached max retries while trying to evict pods from nodes in node group " + u.NodegroupName,
			})
			return
		}
	}
}

// remove terminates a member, and either gives back some of the surplus or has it replaced.
func (u *upgrade) remove(m *autoscaling.Member, giveBack bool) {
	m.Terminate("its node group was updated")
	u.progressed = u.World.Now
	if giveBack {
		u.surplus--
		u.asg.DesiredCapacity = new(max(*u.asg.DesiredCapacity-1, *u.asg.MinSize))
	}
}

func (u *upgrade) end(problem *issue) {
	var changes autoscaling.Settings
	if problem != nil {
		changes.Source = u.sourceAt(u.before)
		for _, m := range slices.Backward(lo.Without(u.asg.Active(), u.old...)) {
			if u.surplus > 0 || u.neverJoins(m.Instance) {
				u.remove(m, u.surplus > 0)
			}
		}
	}
	changes.MaxSize = new(max(*u.asg.MaxSize-u.raised, *u.asg.MinSize))
	changes.DesiredCapacity = new(lo.Clamp(*u.asg.DesiredCapacity-u.surplus, *u.asg.MinSize, *changes.MaxSize))
	u.asg.SkipRebalance = false
	if err := u.asg.Update(changes); err != nil {
		problem = cmp.Or(problem, &issue{"Unknown", wire.AsError(err).Message})
	}
	u.conclude(u.update, u.next, problem)
}
