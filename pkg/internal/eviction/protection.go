// Package eviction says whether a pod may be evicted, going by its annotations (protection.go), its PodDisruptionBudgets
// (pdbs.go) and the other replicas of its workload (replicas.go). Choosing a node and draining it use these same checks.
package eviction

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// Protection says why a pod must not be evicted.
type Protection struct {
	Message string
	// Until is when the protection ends by itself, and zero when it does not.
	Until time.Time
}

// Annotated returns the protection that a pod's annotations give it, or nil. It holds in any drain, until the
// terminationGracePeriod ends.
func Annotated(pod *cluster.Pod, now time.Time) *Protection {
	if len(pod.Annotations) == 0 || pod.Terminating() {
		return nil
	}
	by := func(key string, until time.Time) *Protection {
		return &Protection{Message: fmt.Sprintf("pod %s has the annotation %s=%s", pod.Key(), key, pod.Annotations[key]), Until: until}
	}
	switch {
	case strings.EqualFold(pod.Annotations[v1alpha1.AnnotationDoNotDisrupt], "true"):
		return by(v1alpha1.AnnotationDoNotDisrupt, time.Time{})
	case strings.EqualFold(pod.Annotations[v1alpha1.AnnotationDoNotEvict], "true"):
		return by(v1alpha1.AnnotationDoNotEvict, time.Time{})
	// Cluster Autoscaler ignores this on a daemon, where it would keep every node.
	case strings.EqualFold(pod.Annotations[v1alpha1.AnnotationSafeToEvict], "false") && !pod.BelongsToNode():
		return by(v1alpha1.AnnotationSafeToEvict, time.Time{})
	}
	length, err := time.ParseDuration(pod.Annotations[v1alpha1.AnnotationDoNotDisrupt])
	if until := pod.Created.Add(length); err == nil && now.Before(until) {
		return by(v1alpha1.AnnotationDoNotDisrupt, until)
	}
	return nil
}

// Protected returns what keeps a pod's node from being chosen for disruption, or nil. That is an annotation, or the lack
// of a controller that would bring the pod back.
func Protected(pod *cluster.Pod, now time.Time) *Protection {
	if pod.Owner.Kind == "" && !pod.BelongsToNode() && !pod.Terminating() && !pod.SafeToEvict() {
		message := fmt.Sprintf("pod %s has no controller, and lacks the annotation %s=true", pod.Key(), v1alpha1.AnnotationSafeToEvict)
		return &Protection{Message: message}
	}
	return Annotated(pod, now)
}

// ReturnsToNode reports whether evicting a pod could bring it straight back: it is static, or it tolerates both the taint
// and the cordon of a draining node. Daemons always tolerate a cordon.
func ReturnsToNode(pod *cluster.Pod) bool {
	tolerates := func(key string) bool {
		taint := &corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule}
		return slices.ContainsFunc(pod.Shape.Tolerations, func(t corev1.Toleration) bool {
			return t.ToleratesTaint(logr.Discard(), taint, false)
		})
	}
	if pod.Owner.Kind == "Node" {
		return true
	}
	return tolerates(v1alpha1.TaintDisrupted) && (pod.BelongsToNode() || tolerates(corev1.TaintNodeUnschedulable))
}
