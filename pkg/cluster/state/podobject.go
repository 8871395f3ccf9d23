package state

import (
	"math"
	"strings"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/autoscaling"
	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/internal/prefix"
	"github.com/fleetwright/fleetwright/pkg/cluster/state/internal/collections"
)

// keptAnnotations are the prefixes of the pod annotations that affect disruption or placement.
var keptAnnotations = []string{
	v1alpha1.Group + "/", "karpenter.sh/", "cluster-autoscaler.kubernetes.io/", autoscaling.AnnotationConsume,
	corev1.PodDeletionCost, corev1.MirrorPodAnnotationKey, vpaSetAtAdmission, vpaSetInPlace,
}

// podOf converts a pod object, except for its shape and volumes.
func podOf(object *corev1.Pod, assumeUnschedulable bool) *cluster.Pod {
	graceSeconds := lo.FromPtrOr(object.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	pod := &cluster.Pod{
		Namespace:     object.Namespace,
		Name:          object.Name,
		UID:           object.UID,
		Created:       object.CreationTimestamp.Time,
		NodeName:      object.Spec.NodeName,
		Gated:         len(object.Spec.SchedulingGates) > 0,
		NominatedNode: object.Status.NominatedNodeName,
		Starting:      object.Status.Phase == corev1.PodPending,
		DeletedAt:     lo.FromPtr(object.DeletionTimestamp).Time,
		GracePeriod:   time.Duration(min(graceSeconds, math.MaxInt32)) * time.Second,
		Owner:         ownerOf(object),
		ClaimNames:    cluster.ClaimNamesOf(object),
		RunsOnce:      object.Spec.RestartPolicy != "" && object.Spec.RestartPolicy != corev1.RestartPolicyAlways,
		Annotations:   annotationsOf(object),
	}
	pod.Disrupted = pod.Terminating() && podCondition(object, corev1.DisruptionTarget).Status == corev1.ConditionTrue
	if controller := metav1.GetControllerOfNoCopy(object); controller != nil {
		pod.OwnerReference = controller
		pod.CustomOwner = strings.Contains(controller.APIVersion, ".")
	}
	replicaSet := object.Annotations[v1alpha1.AnnotationReleased]
	if replicaSet != "" && !lo.HasKey(object.Labels, appsv1.DefaultDeploymentUniqueLabelKey) {
		pod.Released, pod.Owner = true, cluster.Owner{Kind: cluster.KindReplicaSet, Name: replicaSet}
	}
	if pod.NodeName == "" {
		pod.TargetNode = targetNodeOf(object)
		scheduled := podCondition(object, corev1.PodScheduled)
		rejected := scheduled.Status == corev1.ConditionFalse && scheduled.Reason == corev1.PodReasonUnschedulable
		pod.Unschedulable = rejected || assumeUnschedulable
		pod.Hypothetical = assumeUnschedulable
	} else {
		pod.Ready = IsPodReady(object)
	}
	return pod
}

// IsPodReady reports whether a pod's condition Ready is true.
func IsPodReady(pod *corev1.Pod) bool {
	return podCondition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	condition, _ := lo.Find(pod.Status.Conditions, func(condition corev1.PodCondition) bool { return condition.Type == kind })
	return condition
}

func ownerOf(pod *corev1.Pod) cluster.Owner {
	if lo.HasKey(pod.Annotations, corev1.MirrorPodAnnotationKey) {
		return cluster.Owner{Kind: cluster.KindNode, Name: pod.Spec.NodeName}
	}
	if controller := metav1.GetControllerOfNoCopy(pod); controller != nil {
		return cluster.Owner{Kind: controller.Kind, Name: controller.Name}
	}
	return cluster.Owner{}
}

func annotationsOf(pod *corev1.Pod) map[string]string {
	var kept map[string]string
	for key, value := range pod.Annotations {
		if prefix.HasAny(key, keptAnnotations) {
			kept = collections.WithEntry(kept, key, value)
		}
	}
	return kept
}

// targetNodeOf returns the one node that a daemon pod's affinity names, or "".
func targetNodeOf(pod *corev1.Pod) string {
	required := cluster.RequiredNodeTerms(pod.Spec.Affinity)
	if !cluster.IsDaemon(ownerOf(pod), pod.Annotations) || len(required) != 1 {
		return ""
	}
	term := required[0]
	if len(term.MatchExpressions) > 0 || len(term.MatchFields) != 1 || term.MatchFields[0].Operator != corev1.NodeSelectorOpIn {
		return ""
	}
	return lo.FirstOrEmpty(term.MatchFields[0].Values)
}

// recordPodEnd records how a pod that is about to be removed has ended. The object is its last state.
func (s *Cache) recordPodEnd(pod *cluster.Pod, object *corev1.Pod) {
	if pod.NodeName == "" || pod.Assumed || pod.BelongsToNode() {
		return
	}
	phase := object.Status.Phase
	disruption := podCondition(object, corev1.DisruptionTarget)
	disrupted := disruption.Status == corev1.ConditionTrue
	// A pod whose containers merely failed has no reason.
	failedByKubelet := phase == corev1.PodFailed && object.Status.Reason != "" && object.Status.Reason != "DeadlineExceeded"
	ended := phase == corev1.PodSucceeded || phase == corev1.PodFailed
	completed := ended && !failedByKubelet && !disrupted && object.DeletionTimestamp == nil
	evicted := disrupted && disruption.Reason != corev1.PodReasonPreemptionByScheduler
	s.nodes.edit(pod.NodeName, func(entry *nodeEntry) {
		entry.past.Ran = entry.past.Ran || !pod.Starting || completed
		entry.past.Completed = entry.past.Completed || completed
		entry.past.Evicted = entry.past.Evicted || failedByKubelet || evicted
	})
}
