package scheduling

import (
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// nodePorts keeps a pod off the nodes where one of its host ports is taken. On a new node only a daemon can have taken
// one. Conflicts between the pods of a plan are left to the packer.
var nodePorts = filter{
	usedBy: func(pod *cluster.Pod) bool { return len(pod.Shape.HostPorts) > 0 },
	fits: func(p *podInfo, node *constraints.NodeInfo) bool {
		_, taken := p.takenPort(node)
		return !taken
	},
	refusal: func(p *podInfo, node *constraints.NodeInfo) *Refusal {
		port, _ := p.takenPort(node)
		return refuse(RuleHostPort, "needs host port %d/%s, which is taken", port.Port, port.Protocol)
	},
	offerings: func(q newNodeQuery, set *offerindex.Set) *offerindex.Set {
		for i, daemon := range q.problem.snapshot.Daemons {
			if _, taken := constraints.PortClash(q.shape.HostPorts, daemon.Shape.HostPorts); taken {
				set = set.Without(q.problem.index.RunningDaemon(i))
			}
		}
		return set
	},
	stage: atTypes,
	explain: func(e *explainer) *Refusal {
		for i, daemon := range e.problem.snapshot.Daemons {
			port, taken := constraints.PortClash(e.group.shape.HostPorts, daemon.Shape.HostPorts)
			if !taken {
				continue
			}
			if kept := e.narrow(e.left.Without(e.problem.index.RunningDaemon(i))); !kept {
				return refuse(RuleHostPort, "needs host port %d/%s, which the DaemonSet %s takes", port.Port, port.Protocol, daemon.Name)
			}
		}
		return nil
	},
}

func (p *podInfo) takenPort(node *constraints.NodeInfo) (port cluster.HostPort, taken bool) {
	port, taken = node.PortClash(p.Shape.HostPorts)
	for i := 0; !taken && i < len(p.nominated); i++ {
		port, taken = constraints.PortClash(p.Shape.HostPorts, p.nominated[i].Shape.HostPorts)
	}
	return port, taken
}
