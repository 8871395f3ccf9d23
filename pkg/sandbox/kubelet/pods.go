package kubelet

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// No container really runs, so a pod's annotations say how it behaves.
const (
	// AnnotationRunFor is a duration after which the pod succeeds.
	AnnotationRunFor = "sandbox.fleetwright.sh/run-for"
	// AnnotationReadyAfter is how long the pod runs before it is Ready.
	AnnotationReadyAfter = "sandbox.fleetwright.sh/ready-after"
	// AnnotationStopAfter is how long the pod takes to end once it is deleted, within its grace period.
	AnnotationStopAfter = "sandbox.fleetwright.sh/stop-after"
	// AnnotationReady, set to "false", keeps a running pod from being Ready.
	AnnotationReady = "sandbox.fleetwright.sh/ready"
)

const exitOnSIGTERM = 143

// PodTimes are how long a pod takes unless its annotations say otherwise.
type PodTimes struct {
	// ReadyAfter counts from when its containers start, and StopAfter from its deletion.
	ReadyAfter, StopAfter time.Duration
}

// DefaultPodTimes are long enough to show a service's pods being away together, which instant pods hide.
var DefaultPodTimes = PodTimes{ReadyAfter: 3 * time.Second, StopAfter: 3 * time.Second}

func (t PodTimes) of(pod *corev1.Pod) PodTimes {
	if own, err := time.ParseDuration(pod.Annotations[AnnotationReadyAfter]); err == nil {
		t.ReadyAfter = own
	}
	if own, err := time.ParseDuration(pod.Annotations[AnnotationStopAfter]); err == nil {
		t.StopAfter = own
	}
	return t
}

// PodWork is what a kubelet does next about its pods.
type PodWork struct {
	// Remove holds terminating pods that have ended, to be deleted with no grace period.
	Remove []*corev1.Pod
	// Update and Reject hold copies of pods, each with a new status.
	Update, Reject []*corev1.Pod
	// Again is when there will be more to do though nothing has changed, or zero.
	Again time.Time
}

// SyncPods decides about all the pods that are bound to a Node. mounted says whether a pod's volumes and devices are there.
// Call it only while the instance is Alive and not Unhealthy, since otherwise nothing starts or ends.
func (t PodTimes) SyncPods(node *corev1.Node, pods []*corev1.Pod, mounted func(*corev1.Pod) bool, now time.Time) PodWork {
	var (
		work               PodWork
		admitted, arriving []*corev1.Pod
	)
	for _, pod := range pods {
		switch {
		case pod.DeletionTimestamp != nil && work.due(endsAt(pod, t.of(pod).StopAfter), now):
			work.end(pod, now)
		case Finished(pod):
		case pod.Status.StartTime == nil:
			arriving = append(arriving, pod)
		default:
			admitted = append(admitted, pod)
			work.advance(pod, t.of(pod).ReadyAfter, node, mounted, now)
		}
	}
	work.resize(admitted, node)
	if len(arriving) == 0 {
		return work
	}
	slices.SortFunc(arriving, func(a, b *corev1.Pod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	used := usageOf(admitted)
	for _, pod := range arriving {
		if refused := used.admit(pod, node); refused != nil {
			work.Reject = append(work.Reject, rejected(pod, refused))
			continue
		}
		used.add(pod)
		work.advance(pod, t.of(pod).ReadyAfter, node, mounted, now)
	}
	return work
}

// Finished reports whether a pod has succeeded or failed, and so holds nothing.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func podReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// due reports whether a moment has come, and otherwise asks to be called again by then.
func (w *PodWork) due(moment, now time.Time) bool {
	if !moment.After(now) {
		return true
	}
	if w.Again.IsZero() || moment.Before(w.Again) {
		w.Again = moment
	}
	return false
}

func (w *PodWork) end(pod *corev1.Pod, now time.Time) {
	grace := pod.DeletionGracePeriodSeconds
	switch {
	case len(pod.Finalizers) > 0 && !Finished(pod):
		// A Job may wait for its pod to have failed before it replaces it.
		w.Update = append(w.Update, inPhase(pod, corev1.PodFailed, false, metav1.NewTime(now)))
	case grace == nil || *grace > 0:
		// With a grace period of 0 it has been removed already, and only finalizers keep it.
		w.Remove = append(w.Remove, pod)
	}
}

func endsAt(pod *corev1.Pod, takes time.Duration) time.Time {
	if pod.Status.Phase != corev1.PodRunning || pod.DeletionGracePeriodSeconds == nil {
		return time.Time{}
	}
	// The timestamp is the end of the grace period.
	return pod.DeletionTimestamp.Add(min(0, takes-time.Duration(*pod.DeletionGracePeriodSeconds)*time.Second))
}

func (w *PodWork) advance(pod *corev1.Pod, readyAfter time.Duration, node *corev1.Node, mounted func(*corev1.Pod) bool, now time.Time) {
	phase := corev1.PodRunning
	if pod.Status.Phase != corev1.PodRunning {
		if hasNetwork := Ready(node) || pod.Spec.HostNetwork; !hasNetwork || !mounted(pod) {
			phase = corev1.PodPending
		}
	} else if lasts, err := time.ParseDuration(pod.Annotations[AnnotationRunFor]); err == nil &&
		w.due(pod.Status.StartTime.Add(lasts), now) {
		phase = corev1.PodSucceeded
	}
	ready := phase == corev1.PodRunning && pod.Annotations[AnnotationReady] != "false" && w.due(runsSince(pod, now).Add(readyAfter), now)
	if pod.Status.StartTime == nil || phase != pod.Status.Phase || ready != podReady(pod) {
		w.Update = append(w.Update, inPhase(pod, phase, ready, metav1.NewTime(now)))
	}
}

// runsSince is when the pod's containers started, which is now if they have not.
func runsSince(pod *corev1.Pod, now time.Time) time.Time {
	if pod.Status.Phase != corev1.PodRunning {
		return now
	}
	for _, container := range pod.Status.ContainerStatuses {
		if running := container.State.Running; running != nil {
			return running.StartedAt.Time
		}
	}
	return cmp.Or(pod.Status.StartTime, &pod.CreationTimestamp).Time
}

func inPhase(pod *corev1.Pod, phase corev1.PodPhase, ready bool, now metav1.Time) *corev1.Pod {
	started := metav1.NewTime(runsSince(pod, now.Time))
	pod = pod.DeepCopy()
	status := &pod.Status
	status.Phase, status.StartTime = phase, cmp.Or(status.StartTime, &now)
	readiness := corev1.ConditionFalse
	if ready {
		readiness = corev1.ConditionTrue
	}
	status.Conditions = append(
		slices.DeleteFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady }),
		corev1.PodCondition{Type: corev1.PodReady, Status: readiness, LastTransitionTime: now})

	var state corev1.ContainerState
	switch phase {
	case corev1.PodRunning:
		state.Running = &corev1.ContainerStateRunning{StartedAt: started}
	case corev1.PodSucceeded:
		state.Terminated = &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: started, FinishedAt: now}
	case corev1.PodFailed:
		state.Terminated = &corev1.ContainerStateTerminated{Reason: "Error", ExitCode: exitOnSIGTERM, StartedAt: started, FinishedAt: now}
	default:
		state.Waiting = &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}
	}
	given := givenResources(pod)
	status.ContainerStatuses = nil
	for _, container := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, Ready: ready, State: state,
			Resources: cmp.Or(given[container.Name], &container.Resources),
		})
	}
	return pod
}

func rejected(pod *corev1.Pod, why *refusal) *corev1.Pod {
	pod = pod.DeepCopy()
	pod.Status.Phase, pod.Status.Reason, pod.Status.Message = corev1.PodFailed, why.reason, "Pod was rejected: "+why.message
	return pod
}
