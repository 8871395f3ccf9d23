package campaign

import (
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/kubelet"
	"github.com/fleetwright/fleetwright/test/fixtures/store"
)

// The pools that a user makes, beside the one with takenName.
var (
	ownPool     = v1alpha1.PoolRef{Kind: v1alpha1.KindMachinePool, Name: "workers"}
	managedPool = v1alpha1.PoolRef{Kind: v1alpha1.KindManagedMachinePool, Name: "managed"}
)

func (w *world) pools() (pools []v1alpha1.Pool) {
	for _, pool := range store.All[*v1alpha1.MachinePool](w.store) {
		pools = append(pools, pool)
	}
	for _, pool := range store.All[*v1alpha1.ManagedMachinePool](w.store) {
		pools = append(pools, pool)
	}
	return pools
}

// pool returns nil for one that does not exist.
func (w *world) pool(source string) v1alpha1.Pool {
	pool, _ := lo.Find(w.pools(), func(p v1alpha1.Pool) bool { return p.Ref().String() == source })
	return pool
}

// poolOf is empty for an instance that is in no group.
func poolOf(instance awssim.Instance) string {
	switch {
	case instance.NodeGroup != "":
		return managedPool.String()
	case instance.Group != "":
		return ownPool.String()
	}
	return ""
}

func (w *world) addPool(ref v1alpha1.PoolRef) {
	var pool v1alpha1.Pool = &v1alpha1.MachinePool{Spec: v1alpha1.MachinePoolSpec{MaxSurge: pick[int32](w, 1, 2)}}
	if ref == managedPool {
		pool = &v1alpha1.ManagedMachinePool{Spec: v1alpha1.ManagedMachinePoolSpec{
			PoolSpec:     v1alpha1.PoolSpec{Provider: v1alpha1.Provider{Role: awssim.NodeRole}},
			CapacityType: pick(w, v1alpha1.OnDemand, v1alpha1.Spot), UpdateConfig: v1alpha1.UpdateConfig{MaxUnavailable: 2},
		}}
	}
	pool.SetName(ref.Name)
	spec := pool.PoolSpec()
	spec.Provider.AMIFamily = v1alpha1.AL2023
	spec.InstanceTypes = pick(w, []string{"m5.xlarge"}, []string{"c5.xlarge", "m5.xlarge"}, []string{"m5.large"})
	w.resizePool(pool)
	w.changePool(pool)
	w.store.Save(pool)
}

func (w *world) resizePool(pool v1alpha1.Pool) {
	spec := pool.PoolSpec()
	spec.MinSize, spec.MaxSize, spec.Replicas, spec.Autoscaling = pick[int32](w, 0, 0, 1, 2), pick[int32](w, 2, 3, 5), nil, nil
	switch pick(w, "autoscaled", "autoscaled", "autoscaled", "autoscaled", "fixed", "fixed", "fixed", "elsewhere") {
	case "autoscaled":
		spec.Autoscaling = &v1alpha1.PoolAutoscaling{
			Weight: pick[int32](w, 0, 20, 20), Consolidation: v1alpha1.ConsolidateWhenCheaper, ConsolidateAfter: w.consolidateAfter,
			Budgets: []v1alpha1.Budget{{Nodes: pick(w, "1", "30%", "100%")}},
		}
	case "fixed":
		spec.Replicas = new(spec.MinSize + w.random.Int32N(spec.MaxSize-spec.MinSize+1))
	case "elsewhere":
		w.audit.unguarded[pool.Ref().String()] = true
	}
}

func (w *world) changePool(pool v1alpha1.Pool) {
	switch spec := pool.PoolSpec(); w.random.IntN(6) {
	case 0, 1:
		w.resizePool(pool)
	case 2:
		spec.Labels = map[string]string{"release": fmt.Sprint(w.random.IntN(100))}
	case 3:
		spec.Kubelet.MaxPods = new(20 + w.random.Int32N(9))
	case 4:
		spec.TerminationGracePeriod = w.gracePeriod()
	case 5:
		if own, isOwn := pool.(*v1alpha1.MachinePool); isOwn {
			own.Spec.Spot = pick(w, nil, &v1alpha1.SpotMix{
				OnDemandBase: pick[int32](w, 0, 1), AllocationStrategy: "price-capacity-optimized",
			})
		}
	}
}

func (w *world) editPool() {
	ref := pick(w, w.poolNames...)
	switch pool := w.pool(ref.String()); {
	case pool == nil:
		w.addPool(ref)
	case w.random.IntN(5) == 0:
		w.count(poolDeleted)
		w.store.Delete(pool)
	default:
		w.count(poolEdited)
		store.Edit(w.store, pool, func(p v1alpha1.Pool) {
			w.changePool(p)
			p.SetGeneration(p.GetGeneration() + 1)
		})
	}
}

// syncGroupMember is called before a simNode takes its instance's new state. It does EKS's part for a node group, and checks
// the terminations that a group chose.
func (w *world) syncGroupMember(h *simNode, next awssim.Instance, node *corev1.Node) {
	if (next.Ended() || next.Draining) && !h.Draining && !w.audit.faulted[h.ID] && !w.audit.unguarded[poolOf(h.Instance)] {
		w.checkEnd(h.ID)
	}
	if next.NodeGroup == "" || node == nil {
		return
	}
	if kubelet.Ready(node) && kubelet.Alive(next) {
		w.sim.ReportBoot(h.ID, true)
	}
	if next.Draining && !node.Spec.Unschedulable || !next.Draining && h.cordonedByEKS {
		h.cordonedByEKS = next.Draining
		store.Edit(w.store, node, func(n *corev1.Node) { n.Spec.Unschedulable = next.Draining })
	}
	if !next.Draining {
		return
	}
	left := slices.DeleteFunc(w.podsOn(node.Name), isDaemon)
	for _, pod := range left {
		if w.refusal(pod) == nil { // Otherwise EKS asks again.
			w.store.Delete(pod)
		}
	}
	if len(left) == 0 {
		w.sim.ReportDrained(h.ID)
	}
}
