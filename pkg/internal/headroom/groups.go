package headroom

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// group is the pods that can use the same room, whatever their CPU and memory.
type group struct {
	// key is equal for equal rules.
	key   string
	rules rules
	pods  []podSize
	// requested is the sum of the pods' requests, and want is the group's part of the headroom.
	requested, want amounts
}

// rules are what decides, besides its size, whether a pod can use a node's room. Its tolerations do not, since it tolerates
// the Provisioner's taints already. Nor do its zone spread and its volumes, since the room is in every zone.
type rules struct {
	namespace string
	needs     cluster.Needs
	// onePerNode is true for pods whose anti-affinity keeps them from each other.
	onePerNode bool
}

type podSize struct {
	requests catalog.Resources
	count    int
}

// amounts may hold a fraction of a GPU, which catalog.Resources cannot.
type amounts map[corev1.ResourceName]float64

func amountsOf(r catalog.Resources) amounts {
	all := amounts{
		corev1.ResourceCPU: float64(r.MilliCPU), corev1.ResourceMemory: float64(r.Memory),
		corev1.ResourceEphemeralStorage: float64(r.Storage),
	}
	for _, amount := range r.Extended {
		all[amount.Name] = float64(amount.Value)
	}
	maps.DeleteFunc(all, func(_ corev1.ResourceName, value float64) bool { return value <= 0 })
	return all
}

func (a amounts) add(other amounts, times float64) {
	for name, value := range other {
		a[name] += value * times
	}
}

func (a amounts) inVCPUs() float64 {
	return cluster.InVCPUs(int64(a[corev1.ResourceCPU]), int64(a[corev1.ResourceMemory]))
}

// standard lists the resources of headroom that are not extended ones.
var standard = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage}

func newGroup(r rules) *group {
	return &group{key: r.key(), rules: r, requested: amounts{}, want: amounts{}}
}

func (g *group) count() int { return lo.SumBy(g.pods, func(size podSize) int { return size.count }) }

func (g *group) hasExtended() bool {
	return len(g.rules.needs.Requests.Extended)+len(g.rules.needs.Claims) > 0
}

// groupsOf sorts pods into groups, the largest first, and gives each its part of the amount.
func groupsOf(source *cluster.NodeSource, pods map[*cluster.Shape]int, amount Amount) []*group {
	byKey, total := map[string]*group{}, amounts{}
	for shape, count := range pods {
		r := rulesOf(shape, source.Labels)
		key := r.key()
		if byKey[key] == nil {
			byKey[key] = newGroup(r)
		}
		g, requests := byKey[key], amountsOf(sizeOf(shape))
		g.pods = append(g.pods, podSize{sizeOf(shape), count})
		g.requested.add(requests, float64(count))
		total.add(requests, float64(count))
	}
	stated := amountsOf(amount.Resources)
	for _, g := range byKey {
		for name, requested := range g.requested {
			if want := requested * max(amount.Share, stated[name]/total[name]); want > 0 {
				g.want[name] = want
			}
		}
	}
	return slices.SortedFunc(maps.Values(byKey), func(a, b *group) int {
		return cmp.Or(cmp.Compare(b.requested.inVCPUs(), a.requested.inVCPUs()), cmp.Compare(a.key, b.key))
	})
}

// sizeOf leaves out a Windows pod's address. Every pod there has one, so it is no device that sets some pods apart.
func sizeOf(shape *cluster.Shape) catalog.Resources {
	if shape.Requests.Get(catalog.ResourceWindowsAddress) == 0 {
		return shape.Requests
	}
	return shape.Requests.With(catalog.ResourceWindowsAddress, 0)
}

// rulesOf leaves out the selectors that all of a Provisioner's nodes meet, and those that name one node.
func rulesOf(shape *cluster.Shape, common labels.Set) rules {
	r := rules{namespace: metav1.NamespaceDefault, needs: cluster.Needs{
		Requests: catalog.Resources{Extended: sizeOf(shape).Extended}, HostPorts: shape.HostPorts,
		NodeSelector: lo.OmitBy(shape.NodeSelector, func(key, value string) bool {
			return key == corev1.LabelHostname || (common.Has(key) && common[key] == value)
		}),
	}}
	for _, claim := range shape.Claims {
		if claim.Template { // A further pod takes no further devices for a claim that it shares.
			r.needs.Claims = append(r.needs.Claims, claim)
		}
	}
	if shape.Affinity == nil {
		return r
	}
	var kept corev1.Affinity
	required := lo.FromPtr(shape.Affinity.NodeAffinity).RequiredDuringSchedulingIgnoredDuringExecution
	if required != nil && !slices.ContainsFunc(required.NodeSelectorTerms, namesNode) {
		kept.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}
	}
	apart := lo.Filter(lo.FromPtr(shape.Affinity.PodAntiAffinity).RequiredDuringSchedulingIgnoredDuringExecution,
		func(term corev1.PodAffinityTerm, _ int) bool { return term.TopologyKey == corev1.LabelHostname })
	if len(apart) > 0 {
		r.namespace = shape.Namespace
		kept.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: apart}
	}
	if kept != (corev1.Affinity{}) {
		r.needs.Affinity = &kept
	}
	r.onePerNode = slices.ContainsFunc(apart, func(term corev1.PodAffinityTerm) bool {
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		return err == nil && selector.Matches(shape.Labels)
	})
	return r
}

func namesNode(term corev1.NodeSelectorTerm) bool {
	return len(term.MatchFields) > 0 || slices.ContainsFunc(term.MatchExpressions, func(e corev1.NodeSelectorRequirement) bool {
		return e.Key == corev1.LabelHostname
	})
}

func (r rules) encode() cluster.ShapeKey {
	var own labels.Set
	if r.onePerNode {
		own = labels.Set{labelGroup: ""}
	}
	return new(cluster.ShapeEncoder).Encode(r.namespace, own, &r.needs)
}

func (r rules) key() string { return string(r.encode().Key) }
