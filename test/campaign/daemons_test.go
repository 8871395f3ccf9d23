package campaign

import (
	"slices"

	"github.com/go-logr/logr"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/fleetwright/fleetwright/test/fixtures/store"
	"github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func isDaemon(pod *corev1.Pod) bool { return pod.Labels[madeByLabel] == string(daemonSet) }

func daemon(name, cpu string) testobjects.PodBuilder {
	return testobjects.Pod(name).Requests(cpu, "100Mi").Label(madeByLabel, string(daemonSet))
}

func (w *world) addDaemonSet(pod testobjects.PodBuilder) {
	set := pod.DaemonSet()
	set.UID = types.UID(pod.Name + "-" + w.clock.Now().String()) // One of this name may have been here before.
	w.note("user: installs DaemonSet %s, of %s CPU", set.Name, pod.Spec.Containers[0].Resources.Requests.Cpu())
	w.audit.daemonsChanged = w.clock.Now()
	w.store.Save(set)
}

// daemonTolerations are those that the DaemonSet controller adds to each pod.
var daemonTolerations = []corev1.Toleration{
	{Key: corev1.TaintNodeNotReady, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute},
	{Key: corev1.TaintNodeUnreachable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute},
	{Key: corev1.TaintNodeUnschedulable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
}

// runDaemonSets is the DaemonSet controller. It makes a pod for each node that matches, whether or not that has room,
// and leaves the binding to kube-scheduler.
func (w *world) runDaemonSets() {
	type place struct {
		set  types.UID
		node string
	}
	served := map[place]bool{}
	for _, pod := range store.All[*corev1.Pod](w.store) {
		switch {
		case !isDaemon(pod):
		case store.Named[*corev1.Node](w.store, pinnedTo(pod)) == nil:
			w.store.DeleteWithin(pod, 0)
		default:
			served[place{pod.OwnerReferences[0].UID, pinnedTo(pod)}] = true
		}
	}
	for _, set := range store.All[*appsv1.DaemonSet](w.store) {
		if set.Spec.Template.Spec.HostPID { // Pod Security refuses its pods.
			continue
		}
		for _, node := range store.All[*corev1.Node](w.store) {
			if !served[place{set.UID, node.Name}] && belongsOn(set, node) {
				w.store.Save(w.newPod(daemonPod(set, node.Name)))
			}
		}
	}
}

func belongsOn(set *appsv1.DaemonSet, node *corev1.Node) bool {
	spec := &set.Spec.Template.Spec
	return labels.ValidatedSetSelector(spec.NodeSelector).Matches(labels.Set(node.Labels)) &&
		tolerates(slices.Concat(spec.Tolerations, daemonTolerations), node)
}

func tolerates(tolerations []corev1.Toleration, node *corev1.Node) bool {
	hard := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	_, repelled := helpers.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, tolerations, hard, false)
	return !repelled
}

func daemonPod(set *appsv1.DaemonSet, node string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: set.Spec.Template.ObjectMeta, Spec: set.Spec.Template.Spec}
	pod.Namespace, pod.Name, pod.Status.Phase = set.Namespace, set.Name, corev1.PodPending
	pod.OwnerReferences = controlledBy(daemonSet, set.Name)
	pod.OwnerReferences[0].UID = set.UID
	pod.Spec.Tolerations = slices.Concat(pod.Spec.Tolerations, daemonTolerations)
	pod.Spec.Affinity = nodeAffinity(corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{
		{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}},
	}})
	return pod
}

func nodeAffinity(term corev1.NodeSelectorTerm) *corev1.Affinity {
	required := &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}
	return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}}
}

// pinnedTo returns the node that a daemon's pod was made for.
func pinnedTo(pod *corev1.Pod) string {
	return pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchFields[0].Values[0]
}

func (w *world) scheduleDaemon(pod *corev1.Pod, nodes []*nodeInfo) {
	s, found := lo.Find(nodes, func(s *nodeInfo) bool { return s.Name == pinnedTo(pod) })
	if found && s.fits(pod) {
		s.add(w.bind(pod, s.Name))
		return
	}
	w.markUnschedulable(pod)
}
