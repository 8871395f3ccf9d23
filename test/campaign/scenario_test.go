package campaign

import (
	"fmt"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	. "github.com/fleetwright/fleetwright/internal/testobjects"
	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/sandbox/kubelet"
)

const (
	stormLength = 10 * time.Minute
	// recovery is the time that the cluster has to settle after the storm, and quietPeriod how long it must then
	// go without a write.
	recovery    = time.Hour
	quietPeriod = 4 * time.Minute
)

// play runs a storm and the calm after it. It returns the first promise that was broken, or nil.
func (w *world) play() *breach {
	moves := []func(){w.rescale, w.rescale, w.editProvisioner, w.meddle, w.troubleAWS, w.troubleAWS, w.strikeInstance, w.troubleAPI, w.crash, w.ambush}
	if len(w.poolNames) > 0 {
		moves = append(moves, w.editPool, w.editPool, w.troubleGroups)
	}
	for end := w.clock.Now().Add(stormLength); w.clock.Now().Before(end) && w.audit.broken == nil; {
		pick(w, moves...)()
		w.run(w.between(time.Second, 40*time.Second))
	}
	if w.audit.broken == nil {
		w.calm()
	}
	for end := w.clock.Now().Add(recovery); w.audit.broken == nil; w.run(time.Minute) {
		w.relent()
		switch unsettled := w.unsettled(); {
		case unsettled == "":
			w.count(settles)
			return nil
		case w.clock.Now().After(end):
			w.fail(settles, "%s after the faults stopped, %s", recovery, unsettled)
		}
	}
	return w.audit.broken
}

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (w *world) between(least, most time.Duration) time.Duration {
	return least + time.Duration(w.random.Int64N(int64(most-least))).Truncate(time.Millisecond)
}

func (w *world) zone() string { return pick(w, ZoneA, ZoneB, ZoneC) }

func (w *world) furnish(withPools bool) {
	w.store.save(StorageClass(storageClass))
	w.addProvisioner("default")
	if withPools {
		taken := v1alpha1.PoolRef{Kind: v1alpha1.KindMachinePool, Name: takenName}
		w.poolNames = pick(w, []v1alpha1.PoolRef{ownPool}, []v1alpha1.PoolRef{managedPool}, []v1alpha1.PoolRef{ownPool, managedPool, taken})
		w.addPool(w.poolNames[0])
	}
	if w.random.IntN(4) > 0 {
		daemon := Pod("agent").OwnedBy("DaemonSet", "agent").Requests("100m", "100Mi").Tolerate(pick(w, "", corev1.TaintNodeNotReady))
		set := daemon.DaemonSet()
		set.UID, w.daemon = daemon.OwnerReferences[0].UID, daemon.Pod
		w.store.save(set)
	}
	for i := range 2 + w.random.IntN(4) {
		w.addWorkload(fmt.Sprint("app", i))
	}
}

func (w *world) addWorkload(name string) {
	pod := Pod(name).Requests(pick(w, "250m", "500m", "900m", "1500m", "3"), pick(w, "256Mi", "1Gi", "3Gi")).
		Annotate(kubelet.AnnotationStopAfter, pick(w, "0s", "5s", "30s"))
	load := &workload{template: pod.Pod, replicas: w.random.IntN(9), maxUnavailable: pick(w, 0, 0, 1, 2)}
	kind := pick(w, "plain", "plain", "plain", "spread", "spread", "apart", "zonal", "stateful", "protected", "impossible")
	switch kind {
	case "spread":
		pod.Spread(corev1.LabelTopologyZone)
	case "apart":
		pod.Avoid(name, corev1.LabelHostname)
	case "zonal":
		pod.Select(corev1.LabelTopologyZone, w.zone())
	case "stateful":
		pod.OwnedBy("StatefulSet", name)
	case "protected":
		pod.Annotate(v1alpha1.AnnotationDoNotDisrupt, "true")
	case "impossible":
		pod.Requests("64", "1Gi")
		load.impossible = true
	}
	w.note("user: %s is %s, %d of %s CPU, maxUnavailable %d", name, kind, load.replicas, pod.Spec.Containers[0].Resources.Requests.Cpu(), load.maxUnavailable)
	if w.workloads = append(w.workloads, load); load.maxUnavailable > 0 {
		w.store.save(PDB(name, name, 0))
	}
}

func (w *world) addProvisioner(name string) {
	p := Provisioner(name).Provisioner
	p.Status = v1alpha1.ProvisionerStatus{}
	for range 3 {
		w.changeSpec(&p.Spec)
	}
	w.store.save(p)
}

func (w *world) changeSpec(spec *v1alpha1.ProvisionerSpec) {
	switch w.random.IntN(9) {
	case 0, 1:
		spec.Requirements = []v1alpha1.Requirement{
			{Key: v1alpha1.LabelCapacityType, Operator: v1alpha1.OpIn, Values: pick(w, []string{"on-demand"}, []string{"spot", "on-demand"}, []string{"spot"})},
			{Key: v1alpha1.LabelInstanceFamily, Operator: v1alpha1.OpNotIn, Values: []string{pick(w, "c5", "m5", "r5")}},
		}
	case 2:
		spec.Labels = map[string]string{"release": fmt.Sprint(w.random.IntN(100))}
	case 3:
		spec.Limits = pick(w, nil, Resources("nodes", pick(w, "3", "6", "9")), Resources("cpu", pick(w, "12", "24", "40")))
	case 4:
		spec.Disruption.Budgets = []v1alpha1.Budget{{Nodes: pick(w, "1", "2", "30%", "100%")}}
		if w.random.IntN(3) == 0 {
			reason := pick(w, v1alpha1.ReasonUnderutilized, v1alpha1.ReasonDrifted)
			spec.Disruption.Budgets = append(spec.Disruption.Budgets, v1alpha1.Budget{Nodes: "0", Reasons: []v1alpha1.DisruptionReason{reason}})
		}
	case 5:
		spec.Disruption.ExpireAfter = pick[v1alpha1.Duration](w, "8m", "720h")
		spec.Disruption.RepairAfter = pick[v1alpha1.Duration](w, "1m", "30m")
	case 6:
		spec.Delivery = pick(w, v1alpha1.DeliveryBind, v1alpha1.DeliveryBind, v1alpha1.DeliveryScheduler)
	case 7:
		spec.Weight = pick[int32](w, 0, 10)
		spec.Disruption.Consolidation = pick(w, v1alpha1.ConsolidateWhenCheaper, v1alpha1.ConsolidateWhenCheaper, v1alpha1.ConsolidateWhenEmpty)
	case 8:
		spec.Disruption.TerminationGracePeriod = w.gracePeriod()
	}
}

func (w *world) gracePeriod() v1alpha1.Duration { return pick[v1alpha1.Duration](w, "", "20s", "2m") }

func (w *world) editSpec(p *v1alpha1.Provisioner, change func(*v1alpha1.ProvisionerSpec)) {
	edit(w.store, p, func(p *v1alpha1.Provisioner) {
		change(&p.Spec)
		p.Generation++
		w.note("user: %s has %v %v limits=%v %s %+v", p.Name, p.Spec.Requirements, p.Spec.Labels,
			[]int64{p.Spec.Limits.Cpu().Value(), p.Spec.Limits.Name("nodes", "").Value()}, p.Spec.Delivery, p.Spec.Disruption)
	})
}

func (w *world) rescale() {
	load := pick(w, w.workloads...)
	load.replicas = w.random.IntN(mostReplicas + 1)
	w.count(rescaled)
	w.note("user: scales %s to %d", load.template.Name, load.replicas)
	w.scale(load)
}

func (w *world) editProvisioner() {
	switch second, roll := named[*v1alpha1.Provisioner](w.store, "second"), w.random.IntN(4); {
	case roll > 0:
		w.count(provisionerEdited)
		w.editSpec(pick(w, all[*v1alpha1.Provisioner](w.store)...), w.changeSpec)
	case second == nil:
		w.addProvisioner("second")
	default:
		w.count(provisionerDeleted)
		w.store.delete(second)
	}
}

// meddle is a user who deletes a Machine or a Node, or even forces a Machine away.
func (w *world) meddle() {
	machines := all[*v1alpha1.Machine](w.store)
	if len(machines) == 0 {
		return
	}
	machine := pick(w, machines...)
	switch node, roll := named[*corev1.Node](w.store, machine.Status.NodeName), w.random.IntN(5); {
	case roll == 0 && machine.Status.InstanceID != "":
		w.note("user: removes the finalizer of %s", machine.Name)
		w.count(forcedAway)
		w.audit.abandoned[machine.Status.InstanceID] = true
		machine = edit(w.store, machine, func(m *v1alpha1.Machine) { m.Finalizers = nil })
		if machine.DeletionTimestamp == nil {
			w.store.delete(machine)
		}
	default:
		w.count(nodeDeleted)
		w.store.delete(lo.Ternary[client.Object](roll < 3 && node != nil, node, machine))
	}
}

// calm ends the faults, and the settings that would keep pods pending or nodes turning over.
func (w *world) calm() {
	w.note("the faults stop")
	w.sim.ClearFaults()
	w.trouble, w.controller.fuse = trouble{}, 0
	for _, p := range all[*v1alpha1.Provisioner](w.store) {
		if len(p.Spec.Limits) > 0 || p.Spec.Disruption.ExpireAfter != "720h" {
			w.editSpec(p, func(spec *v1alpha1.ProvisionerSpec) { spec.Limits, spec.Disruption.ExpireAfter = nil, "720h" })
		}
	}
}

// relent is the owner of protected pods, who deletes those that hold up a drain which disruption did not start.
// Under a terminationGracePeriod the drain must end without that. It is also the tool that sizes a pool, whose job it is
// to give up the instances that never join.
func (w *world) relent() {
	for _, m := range all[*v1alpha1.Machine](w.store) {
		failed := m.Is(v1alpha1.ConditionOverdue) && !m.Is(v1alpha1.ConditionInitialized) && m.DeletionTimestamp == nil
		if pool := w.pool(m.Supplier()); failed && pool != nil && v1alpha1.SizedElsewhere(pool) {
			w.store.delete(m)
		}
	}
	for _, pod := range all[*corev1.Pod](w.store) {
		if !isProtected(pod) {
			continue
		}
		if m := w.machineOn(pod.Spec.NodeName); m != nil && m.DeletionTimestamp != nil && lo.LastOrEmpty(w.audit.history[m.Supplier()]).grace == "" {
			w.store.delete(pod)
		}
	}
}
