package scheduler

import (
	"slices"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/fleetwright/fleetwright/test/fixtures/store"
)

// group is the pods that have one controller and the same labels. Rules are parsed and matched once for all of them.
type group struct {
	groupKey
	namespace string
	labels    labels.Set
	members   int
	placed    map[*node]podCount

	requests, scored       resources
	hardSpread, softSpread []constraint
	// defaultSpread says that softSpread is the system's default.
	defaultSpread          bool
	affinity, antiAffinity []term
	// preferences are the soft terms. Those of anti-affinity have negative weights.
	preferences []term
}

type groupKey struct {
	owner     types.UID
	labelText string
}

// podCount is a group's pods on one node. Staying leaves out those that are terminating.
type podCount struct{ all, staying int64 }

type term struct {
	selector    labels.Selector
	namespaces  []string
	topologyKey string
	weight      int64
}

func (t *term) matches(g *group) bool {
	return t.selector.Matches(g.labels) && slices.Contains(t.namespaces, g.namespace)
}

type constraint struct {
	term
	maxSkew, minDomains          int64
	honorsAffinity, honorsTaints bool
}

// dependsOnPods reports whether a binding can make room for the group.
func (g *group) dependsOnPods() bool { return len(g.hardSpread)+len(g.affinity) > 0 }

func (s *Scheduler) join(p *corev1.Pod) *group {
	key := groupKey{p.UID, labels.Set(p.Labels).String()}
	if owner := metav1.GetControllerOfNoCopy(p); owner != nil {
		key.owner = owner.UID
	}
	g := s.groups[key]
	if g == nil {
		g = &group{groupKey: key, namespace: p.Namespace, labels: p.Labels, placed: map[*node]podCount{}}
		g.readRequests(p)
		g.readAffinity(lo.FromPtr(p.Spec.Affinity))
		g.defaultSpread = len(p.Spec.TopologySpreadConstraints) == 0
		g.readSpread(s.constraintsOf(p))
		s.groups[key] = g
	}
	g.members++
	return g
}

func (s *Scheduler) leave(g *group) {
	if g.members--; g.members == 0 {
		delete(s.groups, g.groupKey)
	}
}

func (g *group) readRequests(p *corev1.Pod) {
	g.requests = resourcesOf(resourcehelper.PodRequests(p, resourcehelper.PodResourcesOptions{}))
	g.requests.pods = 1
	g.scored = resourcesOf(resourcehelper.PodRequests(p, resourcehelper.PodResourcesOptions{
		NonMissingContainerRequests: corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("200Mi"),
		},
	}))
}

func (g *group) readAffinity(affinity corev1.Affinity) {
	near, far := lo.FromPtr(affinity.PodAffinity), lo.FromPtr(affinity.PodAntiAffinity)
	for _, t := range near.RequiredDuringSchedulingIgnoredDuringExecution {
		g.affinity = append(g.affinity, g.termOf(t, 1)) // That is the default of hardPodAffinityWeight.
	}
	for _, t := range far.RequiredDuringSchedulingIgnoredDuringExecution {
		g.antiAffinity = append(g.antiAffinity, g.termOf(t, 0))
	}
	for _, t := range near.PreferredDuringSchedulingIgnoredDuringExecution {
		g.preferences = append(g.preferences, g.termOf(t.PodAffinityTerm, t.Weight))
	}
	for _, t := range far.PreferredDuringSchedulingIgnoredDuringExecution {
		g.preferences = append(g.preferences, g.termOf(t.PodAffinityTerm, -t.Weight))
	}
}

func (g *group) termOf(t corev1.PodAffinityTerm, weight int32) term {
	selector, err := metav1.LabelSelectorAsSelector(t.LabelSelector)
	if err != nil {
		selector = labels.Nothing()
	}
	return term{selector, lo.CoalesceSliceOrEmpty(t.Namespaces, []string{g.namespace}), t.TopologyKey, int64(weight)}
}

// constraintsOf gives the system's defaults to a ReplicaSet's pod that has no constraint.
func (s *Scheduler) constraintsOf(p *corev1.Pod) []corev1.TopologySpreadConstraint {
	owner := metav1.GetControllerOfNoCopy(p)
	if len(p.Spec.TopologySpreadConstraints) > 0 || owner == nil || owner.Kind != "ReplicaSet" {
		return p.Spec.TopologySpreadConstraints
	}
	set := store.Named[*appsv1.ReplicaSet](s.store, owner.Name)
	if set == nil {
		return nil
	}
	return []corev1.TopologySpreadConstraint{
		{TopologyKey: corev1.LabelHostname, MaxSkew: 3, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: set.Spec.Selector},
		{TopologyKey: corev1.LabelTopologyZone, MaxSkew: 5, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: set.Spec.Selector},
	}
}

func (g *group) readSpread(constraints []corev1.TopologySpreadConstraint) {
	for _, c := range constraints {
		parsed := constraint{
			term:    g.termOf(corev1.PodAffinityTerm{LabelSelector: c.LabelSelector, TopologyKey: c.TopologyKey}, 0),
			maxSkew: int64(c.MaxSkew), minDomains: int64(lo.FromPtrOr(c.MinDomains, 1)),
			honorsAffinity: lo.FromPtr(c.NodeAffinityPolicy) != corev1.NodeInclusionPolicyIgnore,
			honorsTaints:   lo.FromPtr(c.NodeTaintsPolicy) == corev1.NodeInclusionPolicyHonor,
		}
		if c.WhenUnsatisfiable == corev1.ScheduleAnyway {
			g.softSpread = append(g.softSpread, parsed)
		} else {
			g.hardSpread = append(g.hardSpread, parsed)
		}
	}
}
