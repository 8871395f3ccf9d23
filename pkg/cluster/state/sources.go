package state

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state/internal/learning"
	"github.com/fleetwright/fleetwright/pkg/internal/fingerprint"
)

// sourceEntry is a Provisioner, and what has been derived from it.
type sourceEntry struct {
	provisioner *v1alpha1.Provisioner
	// pool is set when the Provisioner was made up to represent a pool. sharedKubelet is then the configuration that all
	// of the pool's types get.
	pool          v1alpha1.Pool
	sharedKubelet v1alpha1.Kubelet
	costs         cluster.CostModel
	// fingerprint is that of the Provisioner's settings, and sizing is the part of it that learning depends on.
	fingerprint, sizing string
	learned             learning.Result

	offerings      *cluster.OfferingSet
	offeringsStale bool
	whyEmpty       string
}

func newSource(provisioner *v1alpha1.Provisioner) *sourceEntry {
	whole := fingerprint.Of(provisioner.Spec)
	return &sourceEntry{
		provisioner: provisioner, costs: cluster.NewCostModel(&provisioner.Spec), offeringsStale: true,
		fingerprint: whole, sizing: fingerprint.Sizing(whole),
	}
}

// defaultSource stands in for the Provisioner of a node that has none.
var defaultSource = newSource(&v1alpha1.Provisioner{})

func (s *Cache) sourceOf(name string) *sourceEntry { return cmp.Or(s.sources[name], defaultSource) }

// setup describes the most that a new node can have. Only a Provisioner can give a node EFAs because its pods request them.
func (src *sourceEntry) setup() catalog.Setup {
	setup := learning.SetupOf(src.provisioner)
	setup.EFA = src.pool == nil
	return setup
}

// counted returns what a type counts for against limits. It ignores what nodes show, so that learning never pushes a
// source over a limit.
func (src *sourceEntry) counted(t *catalog.InstanceType, setup catalog.Setup) catalog.Resources {
	setup.Extra = learning.Declared(src.provisioner, t)
	counted, _ := catalog.Size(t, setup)
	counted.Memory = t.MemoryMiB << 20
	return counted
}

func (src *sourceEntry) zoneID(zone string) string {
	subnet, _ := lo.Find(src.provisioner.Status.Subnets, func(subnet v1alpha1.Subnet) bool { return subnet.Zone == zone })
	return subnet.ZoneID
}

func (s *Cache) applyProvisioner(next *v1alpha1.Provisioner, gone bool) Change {
	s.spot.add(next.Name, next.Status.SpotInterruptions...)
	stored := s.sources[next.Name]
	switch {
	case gone && stored == nil:
		return 0
	case gone:
		delete(s.sources, next.Name)
	case stored == nil || stored.provisioner == next || !sameOfferingInputs(stored.provisioner, next):
		s.sources[next.Name] = newSource(next)
		s.sources[next.Name].offerings = lo.FromPtr(stored).offerings
	default:
		old := stored.provisioner
		stored.provisioner = next
		if !reflect.DeepEqual(old.Status.Learned, next.Status.Learned) {
			s.stale |= staleProfiles
		}
		if reflect.DeepEqual(withoutTotals(old), withoutTotals(next)) {
			return 0
		}
		return NodeSources
	}
	s.stale |= staleAllNodes
	return NodeSources
}

func sameOfferingInputs(a, b *v1alpha1.Provisioner) bool {
	return reflect.DeepEqual(a.Spec, b.Spec) && reflect.DeepEqual(a.Status.Resolved, b.Status.Resolved)
}

// withoutTotals drops the fields that merely summarise the Machines, so that changes to them wake no loop.
func withoutTotals(provisioner *v1alpha1.Provisioner) v1alpha1.Provisioner {
	rest := *provisioner
	rest.TypeMeta, rest.ResourceVersion, rest.ManagedFields = metav1.TypeMeta{}, "", nil
	rest.Status.Resources, rest.Status.PricePerHour = nil, ""
	rest.Status.Replicas, rest.Status.ReadyReplicas = nil, nil
	return rest
}

func (s *Cache) refreshOfferingSets() {
	for _, src := range s.sources {
		if !src.offeringsStale && s.stale&staleOfferings == 0 {
			continue
		}
		build := s.buildOfferingSet
		if src.pool != nil {
			build = s.poolOfferingSet
		}
		set, whyEmpty := build(src)
		set.SortByCost()
		src.whyEmpty = whyEmpty
		if !reflect.DeepEqual(set, src.offerings) {
			src.offerings = set
		}
		src.offeringsStale = false
	}
}

func (s *Cache) nodeSources(now time.Time) []*cluster.NodeSource {
	sources := make([]*cluster.NodeSource, 0, len(s.sources))
	for name, src := range s.sources {
		spec := &src.provisioner.Spec
		source := &cluster.NodeSource{
			Name:        name,
			Weight:      spec.Weight,
			Limits:      spec.Limits,
			Used:        s.nodes.totals.bySource[name],
			Costs:       src.costs,
			Setup:       src.setup(),
			NotReady:    cmp.Or(s.whyNotReady(src, now), src.whyEmpty),
			WhyEmpty:    src.whyEmpty,
			Learned:     src.learned.Status,
			OfferingSet: src.offerings,
		}
		if src.pool != nil {
			resolvePool(source, src.pool)
		} else {
			resolveProvisioner(source, src.provisioner)
			source.SpotInterruptions = s.spot.bySource[name]
		}
		sources = append(sources, source)
	}
	slices.SortFunc(sources, func(a, b *cluster.NodeSource) int {
		return cmp.Or(cmp.Compare(b.Weight, a.Weight), cmp.Compare(a.Name, b.Name))
	})
	return sources
}

// resolveProvisioner fills in the fields that resolvePool fills in for a pool.
func resolveProvisioner(source *cluster.NodeSource, provisioner *v1alpha1.Provisioner) {
	source.Provisioner = provisioner
	source.Generation = provisioner.Generation
	source.OwnsInstances = true
	source.Autoscales = true
	source.Deleted = provisioner.DeletionTimestamp != nil
	source.Placement = provisioner.Spec.Placement
	source.Disruption = provisioner.Spec.Disruption
	source.Subnets = provisioner.Status.Subnets
}

func (s *Cache) whyNotReady(src *sourceEntry, now time.Time) string {
	var object metav1.Object = src.provisioner
	conditions, needed := src.provisioner.Status.Conditions, []string{v1alpha1.ConditionReady}
	if src.pool != nil {
		object = src.pool
		conditions = src.pool.PoolStatus().Conditions
		needed = []string{v1alpha1.ConditionGroupReady, v1alpha1.ConditionMachinesKept}
	}
	switch {
	case object.GetDeletionTimestamp() != nil:
		return "it is being deleted"
	case src.pool != nil && !v1alpha1.Autoscales(src.pool):
		return "it does not scale with demand"
	case s.options.Offline:
		return ""
	case s.catalog.WindowsPending && catalog.IsWindows(src.provisioner.Spec.Provider):
		return "the prices for Windows have not been read yet"
	}
	for _, name := range needed {
		switch condition := meta.FindStatusCondition(conditions, name); {
		case condition == nil || condition.ObservedGeneration != object.GetGeneration():
			return "its settings have not been resolved yet"
		case condition.Status != metav1.ConditionTrue:
			return "it is not ready: " + cmp.Or(condition.Message, condition.Reason)
		}
	}
	if backoff := src.provisioner.Status.Backoff; backoff != nil && backoff.Until.After(now) {
		return fmt.Sprintf("its launches pause until %s: %s", backoff.Until.UTC().Format(time.RFC3339), backoff.Message)
	}
	return ""
}
