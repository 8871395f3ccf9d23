package cluster

import (
	"cmp"
	"maps"
	"slices"

	"github.com/go-logr/logr"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// Shape is what pods that schedule alike have in common. Within a snapshot, equal shapes are one pointer.
type Shape struct {
	// ID is a hash of the rest, but for the zone and region labels that Kubernetes adds as it binds a pod.
	// Machines store it, so it must not change between releases.
	ID        string
	Namespace string
	Labels    labels.Set
	// Needs is shared by shapes that differ only in their namespace or labels.
	*Needs
}

// AnyAddress is the IP of a HostPort that takes all of a node's addresses.
const AnyAddress = "0.0.0.0"

// HostPort is a port that a pod takes on its node.
type HostPort struct {
	IP       string
	Protocol corev1.Protocol
	Port     int32
}

// Compare orders ports by number, protocol and address.
func (p HostPort) Compare(other HostPort) int {
	return cmp.Or(cmp.Compare(p.Port, other.Port), cmp.Compare(p.Protocol, other.Protocol), cmp.Compare(p.IP, other.IP))
}

// Complexity describes unusually elaborate rules. A planner takes on only so much of them from one namespace.
type Complexity struct {
	// Weight is about how many simple affinity terms would take as long to plan.
	Weight int
	// Rules is equal for pods with equal rules, whatever they request.
	Rules string
}

// Tolerates reports whether one of the pod's tolerations matches a taint.
func (n *Needs) Tolerates(taint corev1.Taint) bool {
	return helpers.TolerationsTolerateTaint(logr.Discard(), n.Tolerations, &taint, true)
}

// ToleratesAll reports whether none of a node's taints keeps the pod off it.
func (n *Needs) ToleratesAll(taints []corev1.Taint) bool {
	return lo.EveryBy(taints, func(taint corev1.Taint) bool { return !IsHardTaint(taint) || n.Tolerates(taint) })
}

// RequiredNodeTerms returns the terms of a required node affinity. The affinity may be nil.
func RequiredNodeTerms(affinity *corev1.Affinity) []corev1.NodeSelectorTerm {
	return lo.FromPtr(lo.FromPtr(lo.FromPtr(affinity).NodeAffinity).RequiredDuringSchedulingIgnoredDuringExecution).NodeSelectorTerms
}

// PreferredNodeTerms returns the terms of a preferred node affinity. The affinity may be nil.
func PreferredNodeTerms(affinity *corev1.Affinity) []corev1.PreferredSchedulingTerm {
	if affinity == nil || affinity.NodeAffinity == nil {
		return nil
	}
	return affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
}

// AbsentLabels returns the keys that a Node lacks, of those that keep such a pod off it.
func (n *Needs) AbsentLabels(node *corev1.Node) []string {
	var keys []string
	for _, spread := range n.Spread {
		if spread.WhenUnsatisfiable != corev1.ScheduleAnyway {
			keys = append(keys, spread.TopologyKey)
		}
	}
	for _, term := range lo.FromPtr(lo.FromPtr(n.Affinity).PodAffinity).RequiredDuringSchedulingIgnoredDuringExecution {
		keys = append(keys, term.TopologyKey)
	}
	// A selector that does not parse matches nothing, for kube-scheduler too.
	if matches, _ := nodeaffinity.NewRequiredNodeAffinity(n.NodeSelector, n.Affinity).Match(node); !matches {
		keys = slices.AppendSeq(keys, maps.Keys(n.NodeSelector))
		for _, term := range RequiredNodeTerms(n.Affinity) {
			for _, expression := range term.MatchExpressions {
				keys = append(keys, expression.Key)
			}
		}
	}
	return slices.DeleteFunc(keys, labels.Set(node.Labels).Has)
}
