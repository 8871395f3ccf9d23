package state_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func TestAProvisionerOwnsItsInstances(t *testing.T) {
	p := provisioner().With(func(p *v1alpha1.Provisioner) { p.DeletionTimestamp = &metav1.Time{} })
	s := snap(online(p, machine()))
	source := s.NodeSource("default")
	same(t, []bool{source.OwnsInstances, source.Autoscales, source.Deleted, s.Node("m").OwnsInstance()}, []bool{true, true, true, true})
	same(t, source.Disruption, p.Spec.Disruption)
	same(t, source.Subnets, p.Status.Subnets)
}

func TestAPoolIsConsolidatedOnlyIfItAutoscales(t *testing.T) {
	pool := &v1alpha1.MachinePool{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
	spec := pool.PoolSpec()
	spec.MinSize, spec.TerminationGracePeriod = 2, "1h"

	fixed := snap(online(pool)).NodeSource("MachinePool/web")
	same(t, []bool{fixed.OwnsInstances, fixed.Autoscales}, []bool{false, false})
	same(t, fixed.MinNodes, 2)
	same(t, fixed.Disruption, v1alpha1.Disruption{Consolidation: v1alpha1.ConsolidateNever, TerminationGracePeriod: "1h"})

	spec.Autoscaling = &v1alpha1.PoolAutoscaling{Consolidation: v1alpha1.ConsolidateWhenCheaper}
	scaling := snap(online(pool)).NodeSource("MachinePool/web")
	same(t, []bool{scaling.OwnsInstances, scaling.Autoscales}, []bool{false, true})
	same(t, scaling.Disruption.Consolidation, v1alpha1.ConsolidateWhenCheaper)
}

func TestOnlyObjectsFromFilesAreCompleted(t *testing.T) {
	node := Node("n", "m5.large", ZoneA).With(func(n *corev1.Node) { delete(n.Labels, corev1.LabelHostname) })
	running := Pod("running").On("n").With(func(p *corev1.Pod) { p.Status.Conditions = nil })
	untried := Pod("untried").With(func(p *corev1.Pod) { p.Status.Conditions = nil })
	daemon := Pod("agent").DaemonSet()

	for _, offline := range []bool{false, true} {
		s := snap(State(state.Options{Offline: offline}, node, running, untried, daemon))
		same(t, s.Node("n").Labels.Has(corev1.LabelHostname), offline)
		same(t, s.Node("n").Pods[0].Ready, offline)
		same(t, s.Pending[0].Unschedulable, offline)
		same(t, s.Pending[0].Hypothetical, offline)
		same(t, s.Daemons[0].AssumePending, offline)
	}
}
