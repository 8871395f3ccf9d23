package campaign

import (
	"fmt"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/sandbox/kubelet"
	"github.com/fleetwright/fleetwright/test/fixtures/store"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

// rule is what a workload asks of its pods' nodes.
type rule string

const (
	noRule        rule = "no rule"
	hardZones     rule = "spread over zones"
	softZones     rule = "rather spread over zones"
	softHostnames rule = "rather spread over nodes"
	hardApart     rule = "apart"
	softApart     rule = "rather apart"
	oneZone       rule = "in one zone"
	protected     rule = "protected"
	impossible    rule = "too large for any node"
)

// madeByLabel has the kind of a pod's workload, for when that has been deleted.
const madeByLabel = "made-by"

func (w *world) podTemplate(name string, kind kind) PodBuilder {
	pod := Pod(name).Requests(pick(w, "250m", "250m", "500m", "900m", "1500m", "3"), pick(w, "256Mi", "1Gi", "3Gi")).
		Label(madeByLabel, string(kind)).
		Annotate(kubelet.AnnotationReadyAfter, pick(w, "3s", "3s", "15s", "50s")).
		Annotate(kubelet.AnnotationStopAfter, pick(w, "1s", "5s", "30s"))
	pod.OwnerReferences = controlledBy(kind, name)
	return pod
}

func (w *world) addWorkload() {
	w.workloadsMade++
	load := &workload{
		name:     fmt.Sprint("app", w.workloadsMade),
		kind:     pick(w, deployment, deployment, deployment, deployment, replicaSet, statefulSet),
		strategy: pick(w, surging, surging, surging, surging, inPlace, recreate),
		rule: pick(w, noRule, noRule, noRule, noRule, hardZones,
			hardZones, softZones, softHostnames, hardApart, softApart, oneZone),
		replicas:       pick(w, 1, 1, 2, 3, w.random.IntN(9), w.random.IntN(9)),
		maxUnavailable: pick(w, 0, 0, 0, 1, 2),
	}
	if w.random.IntN(8) == 0 {
		load.rule = pick(w, protected, protected, impossible)
	}
	pod := w.podTemplate(load.name, load.kind)
	w.addRule(pod, load.rule)
	if w.workloadsMade%5 == 0 {
		pod.Annotate(corev1.PodDeletionCost, pick(w, usersCosts...))
	}
	w.deploy(load, pod)
}

func (w *world) deploy(load *workload, pod PodBuilder) {
	load.template = pod.Pod
	w.note("user: %s is a %s (%s), %s, %d of %s CPU, maxUnavailable %d", load.name, load.kind, load.strategy, load.rule, load.replicas,
		pod.Spec.Containers[0].Resources.Requests.Cpu(), load.maxUnavailable)
	w.workloads = append(w.workloads, load)
	if load.maxUnavailable > 0 {
		w.store.Save(PDB(load.name, load.name, 0))
	}
	w.apply(load)
}

func (w *world) addRule(pod PodBuilder, wanted rule) {
	soft := func(spread *corev1.TopologySpreadConstraint) { spread.WhenUnsatisfiable = corev1.ScheduleAnyway }
	switch wanted {
	case hardZones:
		pod.Spread(corev1.LabelTopologyZone)
	case softZones:
		pod.Spread(corev1.LabelTopologyZone, soft)
	case softHostnames:
		pod.Spread(corev1.LabelHostname, soft)
	case hardApart:
		pod.Avoid(pod.Name, corev1.LabelHostname)
	case softApart:
		podLabels := map[string]string{"app": pod.Name}
		term := corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: metav1.SetAsLabelSelector(podLabels)}
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{Weight: 100, PodAffinityTerm: term}},
		}}
	case oneZone:
		pod.Select(corev1.LabelTopologyZone, w.zone())
	case protected:
		pod.Annotate(v1alpha1.AnnotationDoNotDisrupt, "true")
	case impossible:
		pod.Requests("64", "1Gi")
	case noRule:
	}
}

func (w *world) startJob() {
	w.workloadsMade++
	load := &workload{name: fmt.Sprint("job", w.workloadsMade), kind: job, rule: noRule, replicas: pick(w, 1, 1, 3)}
	length := pick(w, "1m", "10m", "40m")
	load.template = w.podTemplate(load.name, job).Annotate(kubelet.AnnotationRunFor, length).Pod
	w.note("user: starts %s, with %d pods for %s", load.name, load.replicas, length)
	w.workloads = append(w.workloads, load)
	w.apply(load)
}

// service returns a workload that is neither a Job nor an interference's victim.
func (w *world) service() *workload {
	return pick(w, lo.Reject(w.workloads, func(load *workload, _ int) bool { return load.kind == job || w.isVictim(load) })...)
}

func (w *world) scale(load *workload, replicas int) {
	load.replicas = replicas
	w.count(rescaled)
	w.note("user: scales %s to %d", load.name, replicas)
	w.apply(load)
}

func (w *world) rescale() {
	load := w.service()
	if w.random.IntN(4) == 0 {
		w.setDeletionCost(load)
	}
	w.scale(load, pick(w, 1, w.random.IntN(maxReplicas+1), w.random.IntN(maxReplicas+1)))
}

// shrink leaves room for consolidation to win back.
func (w *world) shrink() {
	load := lo.MaxBy([]*workload{w.service(), w.service()}, func(a, b *workload) bool { return a.replicas > b.replicas })
	w.scale(load, w.random.IntN(load.replicas/2+1)+min(load.replicas/3, 1))
}

func (w *world) rollOut() {
	if load := w.service(); load.kind == deployment {
		w.count(rolledOut)
		w.note("user: rolls out %s", load.name)
		load.revision++
		w.apply(load)
	}
}

// breakReadiness makes a workload's new pods fail their readiness, as when something that they need at start has gone.
func (w *world) breakReadiness() {
	load := w.service()
	w.note("fault: new pods of %s never get Ready", load.name)
	load.newPodsUnready = true
}

// restoreReadiness ends that, and the user deletes the pods that were affected.
func (w *world) restoreReadiness() {
	for _, load := range w.workloads {
		if load.newPodsUnready {
			load.newPodsUnready = false
			w.noteDisturbance(0)
		}
	}
	for _, pod := range store.All[*corev1.Pod](w.store) {
		if pod.Annotations[kubelet.AnnotationReady] == "false" {
			w.store.Delete(pod)
		}
	}
}

func (w *world) replaceWorkload() {
	w.deleteWorkload(w.service())
	w.addWorkload()
}

func (w *world) deleteWorkload(load *workload) {
	w.count(workloadDeleted)
	w.note("user: deletes %s", load.name)
	w.workloads = lo.Without(w.workloads, load)
	if object := load.object(); object != nil {
		w.store.Delete(w.store.Current(object))
	}
	if budget := w.budgetOf(load); budget != nil {
		w.store.Delete(budget)
	}
}

// deleteUnusedClaims is the user who tidies up after a StatefulSet that has been deleted.
func (w *world) deleteUnusedClaims() {
	for _, claim := range store.All[*corev1.PersistentVolumeClaim](w.store) {
		owner, _, _ := strings.Cut(claim.Name, "-")
		if store.Named[*corev1.Pod](w.store, claim.Name) != nil ||
			lo.SomeBy(w.workloads, func(load *workload) bool { return load.name == owner }) {
			continue
		}
		w.store.Delete(claim)
		if volume := store.Named[*corev1.PersistentVolume](w.store, claim.Name); volume != nil {
			w.store.Delete(volume)
		}
	}
}
