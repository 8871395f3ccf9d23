package testobjects

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// PodBuilder builds a pod.
type PodBuilder struct{ *corev1.Pod }

// Pod starts an unschedulable pod in the default namespace, with no requests. Its app label and its
// ReplicaSet have its name.
func Pod(name string) PodBuilder {
	pod := &corev1.Pod{
		ObjectMeta: named(metav1.NamespaceDefault, name),
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "pause"}}},
		Status: corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable},
		}},
	}
	return PodBuilder{pod}.Label("app", name).OwnedBy("ReplicaSet", name)
}

// With makes any other change.
func (b PodBuilder) With(change func(*corev1.Pod)) PodBuilder {
	change(b.Pod)
	return b
}

// In sets the namespace.
func (b PodBuilder) In(namespace string) PodBuilder {
	b.Namespace = namespace
	return b
}

// Label sets a label.
func (b PodBuilder) Label(key, value string) PodBuilder {
	metav1.SetMetaDataLabel(&b.ObjectMeta, key, value)
	return b
}

// Annotate sets an annotation.
func (b PodBuilder) Annotate(key, value string) PodBuilder {
	metav1.SetMetaDataAnnotation(&b.ObjectMeta, key, value)
	return b
}

// OwnedBy sets the controller. An empty kind leaves the pod bare.
func (b PodBuilder) OwnedBy(kind, name string) PodBuilder {
	b.OwnerReferences = nil
	if kind != "" {
		b.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: name, UID: types.UID(name), Controller: new(true)}}
	}
	return b
}

// Requests sets the CPU and memory, either of which may be empty, and then other names and quantities in turn.
func (b PodBuilder) Requests(cpu, memory string, others ...string) PodBuilder {
	resources := &b.Spec.Containers[0].Resources
	resources.Requests, resources.Limits = Resources("cpu", cpu, "memory", memory), Resources(others...)
	maps.Copy(resources.Requests, resources.Limits)
	return b
}

// Priority sets the priority.
func (b PodBuilder) Priority(priority int32) PodBuilder {
	b.Spec.Priority = &priority
	return b
}

// On binds it to a node, where it runs and is ready.
func (b PodBuilder) On(node string) PodBuilder {
	b.Spec.NodeName = node
	b.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	return b
}

// Unready makes a bound pod fail its readiness.
func (b PodBuilder) Unready() PodBuilder {
	b.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse}}
	return b
}

// Terminating deletes it, with a grace period that ends so long after Now.
func (b PodBuilder) Terminating(left time.Duration) PodBuilder {
	b.DeletionTimestamp = new(metav1.NewTime(Now.Add(left)))
	return b
}

// Select adds to the node selector.
func (b PodBuilder) Select(key, value string) PodBuilder {
	b.Spec.NodeSelector = lo.Assign(b.Spec.NodeSelector, map[string]string{key: value})
	return b
}

// Tolerate tolerates every taint with this key, or all of them for an empty one.
func (b PodBuilder) Tolerate(key string) PodBuilder {
	b.Spec.Tolerations = append(b.Spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
	return b
}

// HostPort takes a TCP port on all of the node's addresses.
func (b PodBuilder) HostPort(port int32) PodBuilder {
	b.Spec.Containers[0].Ports = append(b.Spec.Containers[0].Ports, corev1.ContainerPort{ContainerPort: port, HostPort: port})
	return b
}

// Mount adds a volume from a claim.
func (b PodBuilder) Mount(claim string) PodBuilder {
	b.Spec.Volumes = append(b.Spec.Volumes, corev1.Volume{Name: claim, VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim},
	}})
	return b
}

func (b PodBuilder) affinity() *corev1.Affinity {
	b.Spec.Affinity = cmp.Or(b.Spec.Affinity, &corev1.Affinity{})
	return b.Spec.Affinity
}

func (b PodBuilder) nodeAffinity() *corev1.NodeAffinity {
	b.affinity().NodeAffinity = cmp.Or(b.affinity().NodeAffinity, &corev1.NodeAffinity{})
	return b.affinity().NodeAffinity
}

// Require adds an expression to the one term of its required node affinity.
func (b PodBuilder) Require(key string, operator corev1.NodeSelectorOperator, values ...string) PodBuilder {
	required := &b.nodeAffinity().RequiredDuringSchedulingIgnoredDuringExecution
	*required = cmp.Or(*required, &corev1.NodeSelector{NodeSelectorTerms: make([]corev1.NodeSelectorTerm, 1)})
	term := &(*required).NodeSelectorTerms[0]
	term.MatchExpressions = append(term.MatchExpressions, corev1.NodeSelectorRequirement{Key: key, Operator: operator, Values: values})
	return b
}

// Prefer adds a preferred node affinity.
func (b PodBuilder) Prefer(key string, operator corev1.NodeSelectorOperator, values ...string) PodBuilder {
	preferred := &b.nodeAffinity().PreferredDuringSchedulingIgnoredDuringExecution
	*preferred = append(*preferred, corev1.PreferredSchedulingTerm{Weight: 1, Preference: corev1.NodeSelectorTerm{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: operator, Values: values}},
	}})
	return b
}

// Spread adds a required spread of the pods with its app label, with a maxSkew of 1 unless a change says otherwise.
func (b PodBuilder) Spread(key string, changes ...func(*corev1.TopologySpreadConstraint)) PodBuilder {
	spread := corev1.TopologySpreadConstraint{
		TopologyKey: key, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: selecting(b.Labels["app"]),
	}
	for _, change := range changes {
		change(&spread)
	}
	b.Spec.TopologySpreadConstraints = append(b.Spec.TopologySpreadConstraints, spread)
	return b
}

// Near requires a domain that has a pod of an app.
func (b PodBuilder) Near(app, key string) PodBuilder {
	b.affinity().PodAffinity = cmp.Or(b.affinity().PodAffinity, &corev1.PodAffinity{})
	terms := &b.affinity().PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	*terms = append(*terms, corev1.PodAffinityTerm{TopologyKey: key, LabelSelector: selecting(app)})
	return b
}

// Avoid requires a domain that has no pod of an app.
func (b PodBuilder) Avoid(app, key string) PodBuilder {
	b.affinity().PodAntiAffinity = cmp.Or(b.affinity().PodAntiAffinity, &corev1.PodAntiAffinity{})
	terms := &b.affinity().PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	*terms = append(*terms, corev1.PodAffinityTerm{TopologyKey: key, LabelSelector: selecting(app)})
	return b
}

// Named returns a copy under another name, with the same labels and owner.
func (b PodBuilder) Named(name string) PodBuilder {
	copied := PodBuilder{b.DeepCopy()}
	copied.Name = name
	return copied
}

// Replicas returns copies named name-0 and so on.
func (b PodBuilder) Replicas(count int) *corev1.PodList {
	return &corev1.PodList{Items: lo.Times(count, func(i int) corev1.Pod { return *b.Named(fmt.Sprintf("%s-%d", b.Name, i)).Pod })}
}

// DaemonSet returns a DaemonSet of such pods.
func (b PodBuilder) DaemonSet() *appsv1.DaemonSet {
	pod := b.DeepCopy()
	return &appsv1.DaemonSet{ObjectMeta: named(pod.Namespace, pod.Name), Spec: appsv1.DaemonSetSpec{
		Selector: selecting(pod.Labels["app"]),
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec},
	}}
}

// MadeFor ties it to a node, as a DaemonSet ties its pods.
func (b PodBuilder) MadeFor(node string) PodBuilder {
	name := corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}
	b.nodeAffinity().RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{name}}},
	}
	return b
}

// ReplicaSet returns a ReplicaSet of so many such pods, named as their owner is.
func (b PodBuilder) ReplicaSet(replicas int32) *appsv1.ReplicaSet {
	pod := b.DeepCopy()
	return &appsv1.ReplicaSet{ObjectMeta: named(pod.Namespace, pod.OwnerReferences[0].Name), Spec: appsv1.ReplicaSetSpec{
		Replicas: &replicas,
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec},
	}}
}

// PDB returns a budget for an app's pods that allows so many disruptions at present.
func PDB(name, app string, allowed int32) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: named(metav1.NamespaceDefault, name),
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: selecting(app)},
		Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed, CurrentHealthy: 1 + allowed, DesiredHealthy: 1, ExpectedPods: 1 + allowed},
	}
}
