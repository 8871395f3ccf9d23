package termination

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/drain"
)

// pastTense gives each verb's word in messages, and in the metric's label.
var pastTense = map[drain.Verb]string{
	drain.Evict: "evicted", drain.Delete: "deleted", drain.Release: "released", drain.Restore: "restored",
}

// errStale means that a step was not taken, since the API server shows that the snapshot is out of date.
var errStale = errors.New("the cache is behind")

// refusal is our own reason not to take a step.
type refusal string

func (r refusal) Error() string { return string(r) }

// takeSteps returns how many steps were accepted. It takes them in turn, since evictions under one budget would only
// conflict with each other. The node is nil for pods whose node is not being drained.
func (t *terminator) takeSteps(ctx context.Context, node *cluster.Node, steps []drain.Step, started time.Time) (accepted int) {
	ctx, cancel := context.WithTimeout(ctx, stepsTimeout)
	defer cancel()
	confirmed := map[*cluster.Pod]bool{nil: true}
	for _, step := range steps {
		if ctx.Err() != nil || (!step.Forced && t.Clock.Since(started) > stepTimePerPass) {
			break
		}
		if _, asked := confirmed[step.ReliesOn]; !asked {
			confirmed[step.ReliesOn] = t.confirmReady(ctx, step.ReliesOn)
		}
		if !confirmed[step.ReliesOn] {
			continue
		}
		attempt := attemptOf(step, t.takeStep(ctx, node, step), t.Clock.Now())
		t.records.note(attempt)
		t.announce(node, attempt)
		if attempt.Outcome == drain.Accepted {
			accepted++
		}
		if node != nil && !step.ExpectRefusal {
			t.records.of(node).lastStep = started
		}
	}
	return accepted
}

func (t *terminator) takeStep(ctx context.Context, node *cluster.Node, step drain.Step) (err error) {
	switch step.Verb {
	case drain.Release:
		return t.release(ctx, node, step.Pod, step.Replicas)
	case drain.Restore:
		return t.restore(ctx, node, step.Pod)
	case drain.Delete:
		err = t.deletePod(ctx, step.Pod, step.Grace)
	default:
		err = t.evict(ctx, step)
	}
	if err == nil {
		t.reportStep(node, step, t.Clock.Now())
	}
	return err
}

// evict reads a pod that may go only while it is not ready, since the cache may not show that it has started to serve.
func (t *terminator) evict(ctx context.Context, step drain.Step) error {
	options := &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &step.Pod.UID}}
	if step.IfUnready {
		object, err := t.readPod(ctx, step.Pod)
		if err != nil {
			return err
		}
		if state.IsPodReady(object) {
			return errStale
		}
		options.Preconditions.ResourceVersion = &object.ResourceVersion
	}
	return t.Client.SubResource("eviction").Create(ctx, reference(step.Pod), &policyv1.Eviction{DeleteOptions: options})
}

func (t *terminator) deletePod(ctx context.Context, pod *cluster.Pod, grace time.Duration) error {
	return t.Client.Delete(ctx, reference(pod), client.Preconditions{UID: &pod.UID}, client.GracePeriodSeconds(grace/time.Second))
}

// confirmReady asks the API server about a replica that an eviction relies on. The cache may not show that it has failed.
func (t *terminator) confirmReady(ctx context.Context, pod *cluster.Pod) bool {
	object, err := t.readPod(ctx, pod)
	ready := err == nil && state.IsPodReady(object)
	if !ready {
		t.records.noteUnconfirmed(pod, t.Clock.Now())
	}
	return ready
}

// readPod asks the API server for a pod, and fails with errStale if it has been deleted.
func (t *terminator) readPod(ctx context.Context, pod *cluster.Pod) (*corev1.Pod, error) {
	object := &corev1.Pod{}
	err := t.Reader.Get(ctx, client.ObjectKeyFromObject(reference(pod)), object)
	if apierrors.IsNotFound(err) || (err == nil && (object.UID != pod.UID || object.DeletionTimestamp != nil)) {
		return nil, errStale
	}
	return object, err
}

func attemptOf(step drain.Step, err error, now time.Time) drain.Attempt {
	attempt := drain.Attempt{Step: step, At: now, Outcome: drain.Unknown}
	var status apierrors.APIStatus
	switch {
	case err == nil, apierrors.IsNotFound(err):
		attempt.Outcome = drain.Accepted
		return attempt
	case errors.Is(err, errStale), apierrors.IsConflict(err):
		return attempt
	case apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause):
		attempt.Outcome = drain.OverBudget
	case errors.As(err, new(refusal)), errors.As(err, &status) && status.Status().Code < http.StatusInternalServerError:
		attempt.Outcome = drain.Refused
	}
	attempt.Failure = fmt.Errorf("pod %s was not %s: %w", step.Pod.Key(), pastTense[step.Verb], err)
	return attempt
}

// announce counts an attempt, and tells users of what they would not expect.
func (t *terminator) announce(node *cluster.Node, attempt drain.Attempt) {
	switch pod := attempt.Pod; {
	case attempt.Failure != nil:
		t.evictions.WithLabelValues("refused").Inc()
		if node == nil {
			t.Log.Info("A released pod could not be given back", "reason", attempt.Failure.Error())
		}
	case attempt.Outcome == drain.Accepted:
		t.evictions.WithLabelValues(pastTense[attempt.Verb]).Inc()
		if attempt.Verb == drain.Delete {
			t.Events.Eventf(node.Machine, corev1.EventTypeWarning, "PodDeleted", "Deleted pod %s, as %s", pod.Key(), attempt.Why)
		}
	}
}

func reference(pod *cluster.Pod) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}}
}
