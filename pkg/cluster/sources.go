package cluster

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
	"github.com/fleetwright/fleetwright/pkg/internal/fingerprint"
)

// source is a Provisioner, and what has been derived from it.
type source struct {
	provisioner *v1alpha1.Provisioner
	// pool is set when the Provisioner only stands in for one, and sharedKubelet is then what its types all get.
	pool          v1alpha1.Pool
	sharedKubelet v1alpha1.Kubelet
	pricing       pricing
	// fingerprint records the settings that its lessons depend on.
	fingerprint string
	// predictor applies its lessons. toRecord is what its status should hold of them, and nextLapse when one next ends.
	predictor *predictor
	toRecord  []v1alpha1.LearnedCapacity
	nextLapse time.Time

	menu      *OfferingSet
	menuStale bool
	whyEmpty  string
}

func newSource(provisioner *v1alpha1.Provisioner) *source {
	return &source{
		provisioner: provisioner, pricing: pricingOf(&provisioner.Spec), menuStale: true,
		fingerprint: fingerprint.Sizing(fingerprint.Of(provisioner.Spec)),
	}
}

// defaultSource stands in for the Provisioner of a node that has none.
var defaultSource = newSource(&v1alpha1.Provisioner{})

func (s *State) sourceOf(name string) *source { return cmp.Or(s.sources[name], defaultSource) }

func (f *source) setup() catalog.Setup {
	spec, status := &f.provisioner.Spec, &f.provisioner.Status
	return catalog.Setup{
		Kubelet: spec.Kubelet, Provider: spec.Provider, IPv6: status.IPv6,
		RootDevice: lo.FirstOrEmpty(status.AMIs).RootDevice,
	}
}

func (f *source) imageID(t *catalog.InstanceType) string {
	image, _ := catalog.ImageFor(t, f.provisioner.Status.AMIs)
	return image.ID
}

func (f *source) zoneID(zone string) string {
	subnet, _ := lo.Find(f.provisioner.Status.Subnets, func(subnet v1alpha1.Subnet) bool { return subnet.Zone == zone })
	return subnet.ZoneID
}

func (s *State) applyProvisioner(next *v1alpha1.Provisioner, gone bool) Change {
	held := s.sources[next.Name]
	switch {
	case gone && held == nil:
		return 0
	case gone:
		delete(s.sources, next.Name)
	case held == nil || held.provisioner == next || !sameMenuInputs(held.provisioner, next):
		s.sources[next.Name] = newSource(next)
		s.sources[next.Name].menu = lo.FromPtr(held).menu
	default:
		old := held.provisioner
		held.provisioner = next
		if !reflect.DeepEqual(old.Status.Learned, next.Status.Learned) {
			s.stale |= staleLessons
		}
		return lo.Ternary(reflect.DeepEqual(withoutTotals(old), withoutTotals(next)), 0, NodeSources)
	}
	s.stale |= staleAllNodes
	return NodeSources
}

func sameMenuInputs(a, b *v1alpha1.Provisioner) bool {
	return reflect.DeepEqual(a.Spec, b.Spec) && reflect.DeepEqual(a.Status.Resolved, b.Status.Resolved)
}

// withoutTotals leaves out what only reports on the Machines.
func withoutTotals(provisioner *v1alpha1.Provisioner) v1alpha1.Provisioner {
	rest := *provisioner
	rest.TypeMeta, rest.ResourceVersion, rest.ManagedFields = metav1.TypeMeta{}, "", nil
	rest.Status.Resources, rest.Status.PricePerHour = nil, ""
	return rest
}

func (s *State) refreshMenus() {
	for _, from := range s.sources {
		if !from.menuStale && s.stale&staleMenus == 0 {
			continue
		}
		var menu *OfferingSet
		build := lo.Ternary(from.pool == nil, s.buildMenu, s.poolMenu)
		if menu, from.whyEmpty = build(from); !reflect.DeepEqual(menu, from.menu) {
			from.menu = menu
		}
		from.menuStale = false
	}
}

func (s *State) suppliers(now time.Time) []*NodeSource {
	suppliers := make([]*NodeSource, 0, len(s.sources))
	for name, from := range s.sources {
		supplier := &NodeSource{
			Name:        name,
			Provisioner: from.provisioner,
			Weight:      from.provisioner.Spec.Weight,
			Limits:      from.provisioner.Spec.Limits,
			Used:        s.nodes.totals.bySupplier[name],
			NotReady:    cmp.Or(s.whyNotReady(from, now), from.whyEmpty),
			WhyEmpty:    from.whyEmpty,
			Learned:     from.toRecord,
			OfferingSet: from.menu,
		}
		if from.pool != nil {
			supplier.Provisioner, supplier.Pool = nil, from.pool
		}
		suppliers = append(suppliers, supplier)
	}
	slices.SortFunc(suppliers, func(a, b *NodeSource) int {
		return cmp.Or(cmp.Compare(b.Weight, a.Weight), cmp.Compare(a.Name, b.Name))
	})
	return suppliers
}

func (s *State) whyNotReady(from *source, now time.Time) string {
	var object metav1.Object = from.provisioner
	conditions, needed := from.provisioner.Status.Conditions, []string{v1alpha1.ConditionReady}
	if from.pool != nil {
		object, conditions = from.pool, from.pool.PoolStatus().Conditions
		needed = []string{v1alpha1.ConditionGroupReady, v1alpha1.ConditionMachinesKept}
	}
	switch {
	case object.GetDeletionTimestamp() != nil:
		return "it is being deleted"
	case from.pool != nil && !v1alpha1.Autoscales(from.pool):
		return "it does not scale with demand"
	case s.offline:
		return ""
	}
	for _, name := range needed {
		switch condition := meta.FindStatusCondition(conditions, name); {
		case condition == nil || condition.ObservedGeneration != object.GetGeneration():
			return "its settings have not been resolved yet"
		case condition.Status != metav1.ConditionTrue:
			return "it is not ready: " + cmp.Or(condition.Message, condition.Reason)
		}
	}
	if backoff := from.provisioner.Status.Backoff; backoff != nil && backoff.Until.After(now) {
		return fmt.Sprintf("its launches pause until %s: %s", backoff.Until.UTC().Format(time.RFC3339), backoff.Message)
	}
	return ""
}
