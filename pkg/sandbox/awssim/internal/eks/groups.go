package eks

import (
	"cmp"
	"path"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/autoscaling"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/ec2"
)

// NodeGroup is a managed node group.
type NodeGroup struct {
	GroupSpec
	Arn string

	*Service
	cluster *Cluster
	status  string
	created time.Time
	// failure is why a creation or deletion failed.
	failure *issue
	updates map[string]*update
	// draining holds the instances that an upgrade is draining, and since when.
	draining map[*autoscaling.Member]time.Time

	// ownName names the instance profile and template that EKS makes. They and asg are nil until it has.
	ownName  string
	template *ec2.Template
	asg      *autoscaling.Group
}

// CreateNodeGroup starts the creation of a group. The call is nil if another service asks.
func (s *Service) CreateNodeGroup(c *core.Call, spec GroupSpec) (*NodeGroup, error) {
	cluster, err := s.Cluster(spec.ClusterName)
	if err != nil {
		return nil, err
	}
	if spec, err = s.complete(cluster, spec); err != nil {
		return nil, err
	}
	if err := s.tryTemplate(c, spec); err != nil {
		return nil, err
	}
	id := s.World.UUID()
	g := &NodeGroup{
		GroupSpec: spec, Arn: s.World.Region.ARN("eks", path.Join("nodegroup", cluster.Name, spec.NodegroupName, id)),
		Service: s, cluster: cluster, created: s.World.Now, updates: map[string]*update{}, ownName: "eks-" + id,
	}
	cluster.groups[spec.NodegroupName] = g
	g.during(creating, g.stepCreation)
	return g, nil
}

// during enters a transitional status, and calls step after each transition for as long as that status lasts.
func (g *NodeGroup) during(status string, step func()) {
	g.status = status
	var tick func()
	tick = func() {
		if g.status == status && g.Exists() {
			step()
		}
		if g.status == status && g.Exists() {
			g.World.Soon(tick)
		}
	}
	g.World.Soon(tick)
}

// Exists is false once the group's deletion has ended.
func (g *NodeGroup) Exists() bool { return g.cluster.groups[g.NodegroupName] == g }

// Outcome reports whether a creation, update or deletion is still going on, and why the last one failed.
func (g *NodeGroup) Outcome() (busy bool, err error) {
	if g.failure != nil {
		return false, g.failure
	}
	return g.Exists() && g.status != active, nil
}

func (g *NodeGroup) scope() fault.Scope { return fault.Scope{Resource: g.NodegroupName} }

func (g *NodeGroup) stepCreation() {
	if g.asg == nil {
		if g.failure = g.createResources(); g.failure != nil {
			g.status = createFailed
		}
		return
	}
	ready, problem := g.nodesReady(g.asg.Active(), g.created)
	if ready {
		if _, struck := g.World.Strike(fault.FailCreate, g.scope()); struck {
			problem = notJoined
		}
	}
	switch {
	case problem != nil:
		g.status, g.failure = createFailed, problem
	case ready:
		g.status = active
	}
}

// Delete starts the deletion of the group, which drains its nodes first.
func (g *NodeGroup) Delete() {
	if g.status != deleting {
		g.failure, g.draining = nil, nil
		g.during(deleting, g.stepDeletion)
	}
}

func (g *NodeGroup) stepDeletion() {
	switch {
	case g.asg != nil && len(g.asg.Members) > 0:
		_ = g.asg.Update(autoscaling.Settings{MinSize: new(0), MaxSize: new(0)}) // It fails only for a group that is already going.
		for _, m := range g.asg.Members {
			m.Terminate("its node group was deleted")
		}
	case g.asg != nil && g.asg.Exists():
		g.asg.Delete()
	default:
		if _, struck := g.World.Strike(fault.FailDelete, g.scope()); struck {
			g.status = deleteFailed
			g.failure = &issue{"Ec2SecurityGroupDeletionFailure", "DependencyViolation - resource has a dependent object"}
			return
		}
		g.deleteResources()
	}
}

func (g *NodeGroup) issues() []*issue {
	issues := lo.Compact([]*issue{g.failure})
	if f, struck := g.World.InForce(fault.Degraded, g.scope()); struck {
		issues = append(issues, &issue{cmp.Or(f.Code, "AsgInstanceLaunchFailures"), "The simulator was told to degrade this node group."})
	}
	switch {
	case g.asg == nil || g.status != active:
	case !g.asg.Exists():
		issues = append(issues, &issue{"AutoScalingGroupNotFound", "Couldn't find the Auto Scaling group " + g.asg.Name})
	case g.asg.LaunchFailure != "":
		issues = append(issues, &issue{"AsgInstanceLaunchFailures", g.asg.LaunchFailure})
	}
	return issues
}

// current is the spec, with the sizes that the Auto Scaling group has now.
func (g *NodeGroup) current() GroupSpec {
	spec := g.GroupSpec
	if g.asg != nil && g.asg.Exists() && g.status != deleting {
		spec.ScalingConfig = scaling{g.asg.MinSize, g.asg.MaxSize, g.asg.DesiredCapacity}
	}
	return spec
}
