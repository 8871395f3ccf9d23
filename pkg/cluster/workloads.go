package cluster

import (
	"maps"
	"strings"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// The kinds of controller whose replicas are known.
const (
	KindDeployment  = "Deployment"
	KindReplicaSet  = "ReplicaSet"
	KindStatefulSet = "StatefulSet"
)

// WorkloadKey names the controller whose pods are replicas of each other.
type WorkloadKey struct{ Namespace, Kind, Name string }

func (k WorkloadKey) String() string { return k.Kind + " " + k.Namespace + "/" + k.Name }

// Workload returns the pod's controller, or the Deployment above its ReplicaSet. A pod with no controller is a
// workload by itself.
func (p *Pod) Workload() WorkloadKey {
	key := WorkloadKey{Namespace: p.Namespace, Kind: p.Owner.Kind, Name: p.Owner.Name}
	switch key.Kind {
	case "":
		key.Kind, key.Name = "Pod", p.Name
	case KindReplicaSet:
		// A Deployment names each of its ReplicaSets after itself and the hash of the template.
		dash := strings.LastIndexByte(key.Name, '-')
		if dash > 0 && (p.Released || key.Name[dash+1:] == p.Shape.Labels[appsv1.DefaultDeploymentUniqueLabelKey]) {
			key.Kind, key.Name = KindDeployment, key.Name[:dash]
		}
	}
	return key
}

// Controller is what a Deployment, a StatefulSet or a ReplicaSet asks for.
type Controller struct {
	Replicas int
	// Surges is true for a Deployment whose strategy lets it run more pods than Replicas.
	Surges bool
}

// Workload is the replicas of one controller.
type Workload struct {
	Key WorkloadKey
	// Controller is estimated from the pods unless Observed is true, as for a custom resource.
	Controller
	Observed bool
	// Pods has the pending, terminating and released ones too.
	Pods []*Pod
	// Ready counts the pods that serve, and leaves out terminating and released ones.
	Ready int
}

// Workloads groups a snapshot's pods, other than DaemonSets' and static ones. It is safe for concurrent use.
type Workloads map[WorkloadKey]*Workload

// NewWorkloads visits every pod, so it is made once for a decision.
func NewWorkloads(snapshot *Snapshot) Workloads {
	all := Workloads{}
	for _, node := range snapshot.Nodes {
		for _, pod := range node.Pods {
			all.add(snapshot, pod)
		}
	}
	for _, pod := range snapshot.Pending {
		all.add(snapshot, pod)
	}
	return all
}

func (all Workloads) add(snapshot *Snapshot, pod *Pod) {
	if pod.BelongsToNode() {
		return
	}
	key := pod.Workload()
	w := all[key]
	if w == nil {
		w = &Workload{Key: key}
		w.Controller, w.Observed = snapshot.Controllers[key]
		if !w.Observed {
			w.Surges = snapshot.Offline && key.Kind == KindDeployment // Exports often leave it out, and most have the default.
		}
		all[key] = w
	}
	w.Pods = append(w.Pods, pod)
	if pod.Ready && pod.Moves() {
		w.Ready++
	}
	if !w.Observed && !pod.Released {
		w.Replicas++
	}
}

// Of returns a pod's workload. It is nil only for a pod that belongs to its node, or is not in the snapshot.
func (all Workloads) Of(pod *Pod) *Workload { return all[pod.Workload()] }

// controllerTable holds the Controllers in a map that snapshots share until it changes.
type controllerTable struct {
	byKey  map[WorkloadKey]Controller
	shared bool
}

func (t *controllerTable) list() map[WorkloadKey]Controller {
	t.shared = true
	return t.byKey
}

func (t *controllerTable) apply(object metav1.Object, gone bool) Change {
	key, next := controllerOf(object)
	// Of a Deployment's many ReplicaSets, nearly all have no replicas and no pods.
	gone = gone || (key.Kind == KindReplicaSet && next.Replicas == 0)
	held, present := t.byKey[key]
	if (gone && !present) || (!gone && present && held == next) {
		return 0
	}
	if t.shared {
		t.byKey, t.shared = maps.Clone(t.byKey), false
	}
	if gone {
		delete(t.byKey, key)
	} else {
		t.byKey[key] = next
	}
	return Other
}

func controllerOf(object metav1.Object) (WorkloadKey, Controller) {
	key := WorkloadKey{Namespace: object.GetNamespace(), Name: object.GetName()}
	var controller Controller
	var replicas *int32
	switch object := object.(type) {
	case *appsv1.Deployment:
		key.Kind, replicas = KindDeployment, object.Spec.Replicas
		controller.Surges = surges(object.Spec.Strategy)
	case *appsv1.StatefulSet:
		key.Kind, replicas = KindStatefulSet, object.Spec.Replicas
	case *appsv1.ReplicaSet:
		key.Kind, replicas = KindReplicaSet, object.Spec.Replicas
	}
	controller.Replicas = int(lo.FromPtrOr(replicas, 1))
	return key, controller
}

func surges(strategy appsv1.DeploymentStrategy) bool {
	if strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return false
	}
	if strategy.RollingUpdate == nil || strategy.RollingUpdate.MaxSurge == nil {
		return true
	}
	extra, err := intstr.GetScaledValueFromIntOrPercent(strategy.RollingUpdate.MaxSurge, 1, true)
	return err == nil && extra > 0
}

// trimController keeps what controllerOf and templateOf read. Pod templates are most of these objects.
func trimController(object any) any {
	identity := func(m metav1.ObjectMeta) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: m.Namespace, Name: m.Name, UID: m.UID, ResourceVersion: m.ResourceVersion}
	}
	switch o := object.(type) {
	case *appsv1.Deployment:
		return &appsv1.Deployment{
			ObjectMeta: identity(o.ObjectMeta),
			Spec:       appsv1.DeploymentSpec{Replicas: o.Spec.Replicas, Strategy: o.Spec.Strategy},
		}
	case *appsv1.StatefulSet:
		return &appsv1.StatefulSet{
			ObjectMeta: identity(o.ObjectMeta),
			Spec: appsv1.StatefulSetSpec{
				Replicas: o.Spec.Replicas, Ordinals: o.Spec.Ordinals, UpdateStrategy: o.Spec.UpdateStrategy,
				Template: trimTemplate(&o.Spec.Template),
			},
			Status: appsv1.StatefulSetStatus{UpdateRevision: o.Status.UpdateRevision},
		}
	case *appsv1.ReplicaSet:
		trimmed := &appsv1.ReplicaSet{ObjectMeta: identity(o.ObjectMeta), Spec: appsv1.ReplicaSetSpec{Replicas: o.Spec.Replicas}}
		if lo.FromPtrOr(o.Spec.Replicas, 1) > 0 {
			trimmed.Spec.Template = trimTemplate(&o.Spec.Template)
		}
		return trimmed
	}
	return object
}
