package disruption_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func TestAnEmptyPoolNode(t *testing.T) {
	group := func(state string, minSize int32) objects {
		pool := &v1alpha1.ManagedMachinePool{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
		pool.Spec.InstanceTypes, pool.Spec.MinSize, pool.Spec.MaxSize = []string{"c5.large"}, minSize, 3
		pool.Spec.Autoscaling = &v1alpha1.PoolAutoscaling{Budgets: []v1alpha1.Budget{{Nodes: "100%"}}}
		pool.Status.State = state
		return objects{
			pool,
			Machine("a", "c5.large", ZoneA).With(func(m *v1alpha1.Machine) { m.Spec.Provisioner, m.Spec.Pool = "", new(pool.Ref()) }),
		}
	}
	run(t, map[string]scenario{
		"goes":                    {objects: group("ACTIVE", 0), actions: []string{"Empty: a"}},
		"stays at the minimum":    {objects: group("ACTIVE", 1), verdicts: map[string]string{"a": "Policy: minSize"}},
		"stays while EKS updates": {objects: group("UPDATING", 0), verdicts: map[string]string{"a": "Policy: EKS is updating"}},
	})
}

func TestThePoolNodesThatConsolidationLeaves(t *testing.T) {
	pool := &v1alpha1.MachinePool{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
	pool.Spec.InstanceTypes, pool.Spec.MaxSize, pool.Spec.Spot = []string{"c5.large"}, 5, &v1alpha1.SpotMix{OnDemandBase: 1}
	pool.Spec.Autoscaling = &v1alpha1.PoolAutoscaling{Budgets: []v1alpha1.Budget{{Nodes: "100%"}}}
	member := func(name string) MachineBuilder {
		return Machine(name, "c5.large", ZoneA).With(func(m *v1alpha1.Machine) { m.Spec.Provisioner, m.Spec.Pool = "", new(pool.Ref()) })
	}
	kept := func(m *v1alpha1.Machine) { m.Annotations = map[string]string{v1alpha1.AnnotationDoNotDisrupt: "true"} }
	run(t, map[string]scenario{
		"the on-demand base": {
			objects: objects{pool, member("a"), member("b"), member("c").PaidAs(v1alpha1.Spot).With(kept)},
			actions: []string{"Empty: b"}, verdicts: map[string]string{"a": "Policy: onDemandBase"},
		},
		"but not once the spot nodes have gone": {objects: objects{pool, member("a")}, actions: []string{"Empty: a"}},
		"a roll's successor": {
			objects:  objects{pool, member("a").Deleted(), member("b").With(func(m *v1alpha1.Machine) { m.Spec.Succeeds = "a" })},
			verdicts: map[string]string{"b": "Policy: replaces node a"},
		},
	})
}
