package eks

import (
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/autoscaling"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/ec2"
)

const (
	// drainTimeout is how long EKS lets the drain of one node take.
	drainTimeout = 15 * time.Minute
	// joinTimeout is how long EKS waits for new nodes.
	joinTimeout = 15 * time.Minute
	// failFastTransitions is how many transitions it waits instead, when the simulator knows that the nodes will never
	// join.
	failFastTransitions = 5
)

var notJoined = &issue{"NodeCreationFailure", "Instances failed to join the kubernetes cluster"}

// LacksKubeProxy reports whether the instance's processor is too old for EKS's kube-proxy, which from 1.31 on needs
// ARMv8.2. Without kube-proxy the CNI cannot reach the API server, and the node never gets Ready.
func LacksKubeProxy(i *ec2.Instance) bool {
	return i.Type.Family() == "a1" && version.MustParseGeneric(i.Image.Series.Kubernetes).AtLeast(version.MajorMinor(1, 31))
}

func (s *Service) neverJoins(i *ec2.Instance) bool {
	return i.NeverRegisters || i.NeverReady || LacksKubeProxy(i) || !s.Admits(i.Role)
}

func (g *NodeGroup) inDefaultCluster() bool { return g.ClusterName == g.DefaultCluster }

func (g *NodeGroup) joined(m *autoscaling.Member) bool {
	return m.State == autoscaling.InService && !g.neverJoins(m.Instance) && (m.Instance.Joined || !g.AwaitBoots || !g.inDefaultCluster())
}

// nodesReady reports whether the group has its capacity and these members have joined, or why they never will.
func (g *NodeGroup) nodesReady(members []*autoscaling.Member, since time.Time) (bool, *issue) {
	short := len(g.asg.Active()) < *g.asg.DesiredCapacity
	if !short && lo.EveryBy(members, g.joined) {
		return true, nil
	}
	waited := g.World.Now.Sub(since)
	failFast := waited >= failFastTransitions*g.World.Transition
	hopeless := slices.ContainsFunc(members, func(m *autoscaling.Member) bool { return g.neverJoins(m.Instance) })
	switch {
	case failFast && short && g.asg.LaunchFailure != "":
		return false, &issue{"AsgInstanceLaunchFailures", g.asg.LaunchFailure}
	case waited >= joinTimeout || failFast && hopeless:
		return false, notJoined
	}
	return false, nil
}

// drained reports whether an instance's node has been drained, or it has no node to drain.
func (g *NodeGroup) drained(i *ec2.Instance) bool {
	hasNoNode := !i.Alive() || i.NeverRegisters || !g.Admits(i.Role) || g.AwaitBoots && !i.Joined
	return !g.AwaitDrains || !g.inDefaultCluster() || i.Drained || hasNoNode
}

// releaseWhenDrained is EKS's termination lifecycle hook. It holds a member until its node is drained, or time runs out.
func (g *NodeGroup) releaseWhenDrained(m *autoscaling.Member) {
	g.World.After(drainTimeout, m.Release)
	var poll func()
	poll = func() {
		if g.drained(m.Instance) {
			m.Release()
		} else if m.State == autoscaling.TerminatingWait {
			g.World.Soon(poll)
		}
	}
	g.World.Soon(poll)
}

// GroupOf returns the node group of an Auto Scaling group's member, or nil. The member may be nil too.
func (s *Service) GroupOf(m *autoscaling.Member) *NodeGroup {
	for _, cluster := range s.clusters {
		for _, g := range cluster.groups {
			if m != nil && g.asg == m.Group {
				return g
			}
		}
	}
	return nil
}

// Draining reports whether EKS is draining the member's node.
func (g *NodeGroup) Draining(m *autoscaling.Member) bool {
	return lo.HasKey(g.draining, m) || m.Leaving()
}
