package assume

import (
	"slices"
	"strings"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/internal/words"
	"github.com/fleetwright/fleetwright/pkg/manifest"
)

// assumeDaemonSets rebuilds from their pods the DaemonSets that an export left out. Without them, new nodes would seem to have
// more room.
func (in *Input) assumeDaemonSets() {
	known := map[string]bool{}
	for daemonSet := range manifest.All[*appsv1.DaemonSet](in.set) {
		known[daemonSet.Namespace+"/"+daemonSet.Name] = true
	}
	var assumed []string
	hasWindows, nodes := in.hasWindows(), lo.KeyBy(list[*corev1.Node](in), (*corev1.Node).GetName)
	for _, pod := range list[*corev1.Pod](in) {
		owner := metav1.GetControllerOfNoCopy(pod)
		if owner == nil || owner.Kind != "DaemonSet" || known[pod.Namespace+"/"+owner.Name] {
			continue
		}
		known[pod.Namespace+"/"+owner.Name] = true
		assumed = append(assumed, pod.Namespace+"/"+owner.Name)
		template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec}
		// The DaemonSet controller has replaced the pod's node affinity with its one node.
		template.Spec.NodeName, template.Spec.Affinity = "", nil
		if hasWindows { // That affinity may have been all that kept it to one operating system.
			system := corev1.Linux
			if node := nodes[pod.Spec.NodeName]; node != nil && v1alpha1.IsWindows(node.Labels) {
				system = corev1.Windows
			}
			template.Spec.NodeSelector = lo.Assign(map[string]string{corev1.LabelOSStable: string(system)}, pod.Spec.NodeSelector)
		}
		in.set.Add(&appsv1.DaemonSet{
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: owner.Name},
			Spec:       appsv1.DaemonSetSpec{Template: template},
		})
	}
	if len(assumed) > 0 {
		in.note("The input lacks the DaemonSets %s, so their pods stand in for them.", words.Some(assumed, 3))
	}
}

// eksDaemon is a DaemonSet that EKS installs in every cluster, so that no repository has it.
type eksDaemon struct {
	name string
	// cpu is what its pod requests by default. It requests no memory.
	cpu string
	// isStatedAs reports whether a DaemonSet of this name does its job.
	isStatedAs func(name string) bool
}

var eksDaemons = []eksDaemon{
	{"aws-node", "50m", func(name string) bool { return cluster.IsCNI(name) || name == "cni" }},
	{"kube-proxy", "100m", func(name string) bool { return name == "kube-proxy" || name == "proxy" }},
}

// assumeEKSDaemons adds those that the files lack. A live cluster shows its own, and so do nodes that are not of EKS.
func (in *Input) assumeEKSDaemons() {
	isOfEKS := func(node *corev1.Node) bool { return strings.Contains(node.Status.NodeInfo.KubeletVersion, "-eks-") }
	nodes := list[*corev1.Node](in)
	if !in.HasFiles || in.hasLive || len(nodes) > 0 && !slices.ContainsFunc(nodes, isOfEKS) {
		return
	}
	stated := lo.Map(list[*appsv1.DaemonSet](in), func(set *appsv1.DaemonSet, _ int) string { return set.Name })
	var assumed []string
	for _, daemon := range eksDaemons {
		if !slices.ContainsFunc(stated, daemon.isStatedAs) {
			in.set.Add(daemon.daemonSet())
			assumed = append(assumed, daemon.name+" ("+daemon.cpu+" of CPU)")
		}
	}
	if len(assumed) > 0 {
		in.note("The input lacks EKS's %s, so each Linux node keeps room for %s. Add your own DaemonSets to replace that.",
			strings.Join(assumed, " and "), words.Count(len(assumed), "more pod"))
	}
}

func (d eksDaemon) daemonSet() *appsv1.DaemonSet {
	offFargate := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
		{Key: cluster.LabelComputeType, Operator: corev1.NodeSelectorOpNotIn, Values: []string{"fargate"}},
	}}
	return &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: d.name},
		Spec: appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"k8s-app": d.name}},
			Spec: corev1.PodSpec{
				HostNetwork:  true,
				Tolerations:  []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
				NodeSelector: map[string]string{corev1.LabelOSStable: string(corev1.Linux)},
				Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
					RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
						NodeSelectorTerms: []corev1.NodeSelectorTerm{offFargate},
					},
				}},
				Containers: []corev1.Container{{Name: d.name, Resources: corev1.ResourceRequirements{
					Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(d.cpu)},
				}}},
			},
		}},
	}
}
