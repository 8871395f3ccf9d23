package scheduling

import (
	"cmp"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

func hasVolumes(pod *cluster.Pod) bool { return pod.Volumes != nil }

// volumeRestrictions refuses a pod with a broken claim, or with a ReadWriteOncePod claim that another pod uses. No node
// would help, so a plan excludes such a pod before it searches.
var volumeRestrictions = filter{
	usedBy:  hasVolumes,
	fits:    func(p *podInfo, _ *constraints.NodeInfo) bool { return p.volumeProblem == "" },
	refusal: func(p *podInfo, _ *constraints.NodeInfo) *Refusal { return refuse(RuleVolume, "%s", p.volumeProblem) },
}

// nodeVolumeLimits enforces each CSI driver's limit on attached volumes. On new nodes the packer treats attachments as one
// more resource, so nodeResourcesFit explains them.
var nodeVolumeLimits = filter{
	usedBy: hasVolumes,
	fits: func(p *podInfo, node *constraints.NodeInfo) bool {
		driver, _ := node.VolumeExcess(p.Volumes)
		return driver == ""
	},
	refusal: func(p *podInfo, node *constraints.NodeInfo) *Refusal {
		driver, total := node.VolumeExcess(p.Volumes)
		return refuse(RuleVolume, "would bring the node to %d volumes of %s; its limit is %d",
			total, driver, node.Node.VolumeLimits[driver])
	},
}

// volumeBinding requires that each unbound claim can get a volume on the node. For new nodes that depends on which volumes
// other pods take, so the search calls tryClaims as it chooses each pod's domain.
var volumeBinding = filter{
	usedBy: hasVolumes,
	fits: func(p *podInfo, node *constraints.NodeInfo) bool {
		return len(p.claims) == 0 || p.state.TryClaims(p.claims, node.VolumeTarget()).Unmet == nil
	},
	refusal: func(p *podInfo, node *constraints.NodeInfo) *Refusal {
		unmet := p.state.TryClaims(p.claims, node.VolumeTarget()).Unmet
		return refuse(RuleVolume, "its PersistentVolumeClaim %q can get no volume that the node can use", unmet.Name.Name)
	},
	stage:   atLaunch,
	explain: (*explainer).volumes,
}

const volumeNeeds = "has a volume that needs"

// volumeZone keeps a pod where its volumes can be used, as given by their zone labels and node affinity.
var volumeZone = filter{
	inNodeRules: true,
	usedBy:      hasVolumes,
	fits: func(p *podInfo, node *constraints.NodeInfo) bool {
		return constraints.MatchAll(constraints.VolumeSelectors(p.Volumes), node.Node.Name, node.Labels)
	},
	refusal: func(p *podInfo, node *constraints.NodeInfo) *Refusal {
		return refuseLabels(RuleVolume, volumeNeeds, constraints.VolumeSelectors(p.Volumes), node)
	},
	stage: atLabels,
	explain: func(e *explainer) *Refusal {
		return e.labels(RuleVolume, volumeNeeds, e.problem.volumeSelectors(e.group.volumes))
	},
}

// volumes keeps the offerings where the pod's claims get volumes, once the rest of the plan has its own.
func (e *explainer) volumes() *Refusal {
	served := e.problem.index.None()
	var unmet *cluster.Claim
	for _, c := range e.problem.splitByVolumes(e.group.claims, []*domainOfferings{{offers: e.left}}) {
		binding := e.problem.tryClaims(e.group.claims, c)
		if binding.Unmet == nil {
			served = served.Or(c.offers)
		}
		unmet = cmp.Or(unmet, binding.Unmet)
	}
	if kept := e.narrow(served); kept {
		return nil
	}
	return refuse(RuleVolume, "its PersistentVolumeClaim %q can get no volume where the pod can run: those that match go to other "+
		"claims, or it shares one that is elsewhere", unmet.Name.Name)
}
