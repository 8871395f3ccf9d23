package harness

import (
	"fmt"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// defaultTimeout is generous, since it costs nothing while tests pass and the machine may be busy.
	defaultTimeout = 3 * time.Minute
	pollInterval   = 250 * time.Millisecond
)

// Eventually waits until check returns nil, and fails the test with its last error after a minute and a half.
func (e *Env) Eventually(what string, check func() error) {
	e.t.Helper()
	e.EventuallyWithin(defaultTimeout, what, check)
}

// EventuallyWithin is Eventually with another time limit.
func (e *Env) EventuallyWithin(limit time.Duration, what string, check func() error) {
	e.t.Helper()
	if err := e.poll(limit, check, func(err error) bool { return err == nil }); err != nil {
		e.t.Fatalf("waited %s until %s: %v", limit, what, err)
	}
}

// Consistently fails the test if check returns an error at any time in the period.
func (e *Env) Consistently(period time.Duration, what string, check func() error) {
	e.t.Helper()
	if err := e.poll(period, check, func(err error) bool { return err != nil }); err != nil {
		e.t.Fatalf("it should hold that %s: %v", what, err)
	}
}

// poll returns check's last result. A slow check runs less often, so that watching does not starve the watched.
func (e *Env) poll(limit time.Duration, check func() error, done func(error) bool) error {
	e.t.Helper()
	for deadline := time.Now().Add(limit); ; {
		e.Must(e.Sandbox.ControlPlane.Err())
		if e.Controller != nil {
			e.Must(e.Controller.Err())
		}
		began := time.Now()
		if err := check(); done(err) || began.After(deadline) {
			return err
		}
		time.Sleep(min(max(pollInterval, 5*time.Since(began)), time.Until(deadline)+time.Millisecond))
	}
}

// Count is a check's result for a number that should be another.
func Count(what string, got, want int) error {
	if got != want {
		return fmt.Errorf("there are %d %s, not %d", got, what, want)
	}
	return nil
}

// Running counts the test's running pods, but for those of DaemonSets. A pod that a kubelet rejected fails the test.
func (e *Env) Running() int {
	e.t.Helper()
	return lo.CountBy(e.Pods(), func(pod corev1.Pod) bool {
		if pod.Status.Phase == corev1.PodFailed && pod.DeletionTimestamp == nil {
			e.t.Fatalf("%s on %s: %s", pod.Name, pod.Spec.NodeName, pod.Status.Message)
		}
		owner := metav1.GetControllerOf(&pod)
		return running(pod) && (owner == nil || owner.Kind != "DaemonSet")
	})
}

// AwaitRunning waits until Running is count.
func (e *Env) AwaitRunning(count int) {
	e.t.Helper()
	e.Eventually("the pods run", func() error { return Count("running pods", e.Running(), count) })
}

// AwaitSize waits until the test has exactly this many instances, Machines and Nodes.
func (e *Env) AwaitSize(count int) {
	e.t.Helper()
	e.Eventually("the fleet has its size", func() error {
		if err := Count("instances", len(e.Instances()), count); err != nil {
			return err
		}
		if err := Count("Machines", len(e.Machines()), count); err != nil {
			return err
		}
		return Count("Nodes", len(e.Nodes()), count)
	})
}
