package disruption

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// Protection says why a pod must not be evicted. The zero value means that it may be.
type Protection struct {
	Message string
	// Until is when the protection ends by itself, and zero when it does not.
	Until time.Time
}

// Annotated returns the protection that a pod's annotations give it. It holds in any drain, until the
// terminationGracePeriod ends.
func Annotated(pod *cluster.Pod, now time.Time) Protection {
	if len(pod.Annotations) == 0 || pod.Terminating() {
		return Protection{}
	}
	by := func(key string) string {
		return fmt.Sprintf("pod %s has the annotation %s=%s", pod.Key(), key, pod.Annotations[key])
	}
	switch {
	case strings.EqualFold(pod.Annotations[v1alpha1.AnnotationDoNotDisrupt], "true"):
		return Protection{Message: by(v1alpha1.AnnotationDoNotDisrupt)}
	case strings.EqualFold(pod.Annotations[v1alpha1.AnnotationDoNotEvict], "true"):
		return Protection{Message: by(v1alpha1.AnnotationDoNotEvict)}
	// Cluster Autoscaler ignores this on a daemon, where it would keep every node.
	case strings.EqualFold(pod.Annotations[v1alpha1.AnnotationSafeToEvict], "false") && !pod.BelongsToNode():
		return Protection{Message: by(v1alpha1.AnnotationSafeToEvict)}
	}
	if length, err := time.ParseDuration(pod.Annotations[v1alpha1.AnnotationDoNotDisrupt]); err == nil {
		if until := pod.Created.Add(length); now.Before(until) {
			return Protection{Message: by(v1alpha1.AnnotationDoNotDisrupt), Until: until}
		}
	}
	return Protection{}
}

// Protected returns what keeps a pod's node from being chosen for disruption: an annotation, or the lack of a
// controller that would bring the pod back.
func Protected(pod *cluster.Pod, now time.Time) Protection {
	if pod.Owner.Kind == "" && !pod.BelongsToNode() && !pod.Terminating() && !pod.SafeToEvict() {
		return Protection{Message: fmt.Sprintf("pod %s has no controller, and lacks the annotation %s=true", pod.Key(), v1alpha1.AnnotationSafeToEvict)}
	}
	return Annotated(pod, now)
}

// Sticks reports whether evicting a pod could bring it straight back: it is static, or it tolerates both the taint
// and the cordon of a draining node. Daemons always tolerate a cordon.
func Sticks(pod *cluster.Pod) bool {
	tolerates := func(key string) bool {
		taint := &corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule}
		return slices.ContainsFunc(pod.Shape.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(logr.Discard(), taint, false) })
	}
	return pod.Owner.Kind == "Node" || tolerates(v1alpha1.TaintDisrupted) && (pod.BelongsToNode() || tolerates(corev1.TaintNodeUnschedulable))
}

// PodBudgets foretells what the eviction API will say. It is not safe for concurrent use.
type PodBudgets struct {
	byNamespace map[string][]podBudget
	byShape     map[*cluster.Shape][]*policyv1.PodDisruptionBudget
}

type podBudget struct {
	object   *policyv1.PodDisruptionBudget
	selector labels.Selector
}

// NewPodBudgets indexes a snapshot's PodDisruptionBudgets.
func NewPodBudgets(budgets []*policyv1.PodDisruptionBudget) *PodBudgets {
	index := &PodBudgets{byNamespace: map[string][]podBudget{}, byShape: map[*cluster.Shape][]*policyv1.PodDisruptionBudget{}}
	for _, budget := range budgets {
		// As in the API server, a missing or invalid selector matches no pod, and an empty one matches all.
		if selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector); err == nil {
			index.byNamespace[budget.Namespace] = append(index.byNamespace[budget.Namespace], podBudget{budget, selector})
		}
	}
	return index
}

// Refusal says why evicting these pods all at once would be refused at present, and is empty when it would be granted.
func (b *PodBudgets) Refusal(pods ...*cluster.Pod) string {
	spent := map[*policyv1.PodDisruptionBudget]int32{}
	for _, pod := range pods {
		if refusal := b.spend(pod, spent); refusal != "" {
			return refusal
		}
	}
	return ""
}

func (b *PodBudgets) spend(pod *cluster.Pod, spent map[*policyv1.PodDisruptionBudget]int32) string {
	budgets := b.Matching(pod.Shape)
	switch {
	case len(budgets) == 0 || pod.Terminating() || pod.Starting:
		return ""
	case len(budgets) > 1:
		names := make([]string, len(budgets))
		for i, budget := range budgets {
			names[i] = budget.Name
		}
		return fmt.Sprintf("pod %s matches more than one PodDisruptionBudget (%s), so it cannot be evicted", pod.Key(), strings.Join(names, ", "))
	case !pod.Ready && releasesUnready(budgets[0]):
		return ""
	case budgets[0].Status.DisruptionsAllowed > spent[budgets[0]]:
		spent[budgets[0]]++
		return ""
	}
	return fmt.Sprintf("PodDisruptionBudget %s/%s allows no eviction of pod %s", budgets[0].Namespace, budgets[0].Name, pod.Key())
}

func releasesUnready(budget *policyv1.PodDisruptionBudget) bool {
	if policy := budget.Spec.UnhealthyPodEvictionPolicy; policy != nil && *policy == policyv1.AlwaysAllow {
		return true
	}
	return budget.Status.DesiredHealthy > 0 && budget.Status.CurrentHealthy >= budget.Status.DesiredHealthy
}

// Matching returns the PodDisruptionBudgets that cover the pods of a shape.
func (b *PodBudgets) Matching(shape *cluster.Shape) []*policyv1.PodDisruptionBudget {
	if len(b.byNamespace) == 0 {
		return nil
	}
	budgets, known := b.byShape[shape]
	if !known {
		for _, budget := range b.byNamespace[shape.Namespace] {
			if budget.selector.Matches(shape.Labels) {
				budgets = append(budgets, budget.object)
			}
		}
		b.byShape[shape] = budgets
	}
	return budgets
}
