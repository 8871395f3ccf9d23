package delivery

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

const (
	// skipFor is how long a pod is skipped after its binding fails, so that it does not delay the others.
	skipFor = 2 * time.Second
	// deniedFor is how long a shape is left to kube-scheduler once its bindings are denied, or only ever fail.
	deniedFor = 10 * time.Minute
	// longestStreak is how long a shape's bindings may fail, and keep nodes held. It outlasts a restart of the API server.
	longestStreak = 2 * time.Minute
	// streakGap is how long without a failure ends a streak. It is longer than the loop waits after a failed pass.
	streakGap = time.Minute
)

// failures remembers failed bindings. skipped and denied hold the time at which to try a pod or a shape again.
type failures struct {
	skipped map[types.UID]time.Time
	// denied and streaks are by shape ID.
	denied  map[string]time.Time
	streaks map[string]streak
}

// A streak is a run of failures with no binding between them.
type streak struct{ first, last time.Time }

func newFailures() failures {
	return failures{skipped: map[types.UID]time.Time{}, denied: map[string]time.Time{}, streaks: map[string]streak{}}
}

// note records how a binding ended.
func (f failures) note(pod *cluster.Pod, err error, now time.Time) {
	shape := pod.Shape.ID
	if err != nil {
		f.skipped[pod.UID] = now.Add(skipFor)
	}
	if err == nil || taken(err) {
		delete(f.streaks, shape)
		return
	}
	f.streaks[shape] = streak{cmp.Or(f.streaks[shape].first, now), now}
	rejected := apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) || apierrors.IsInvalid(err)
	if rejected || now.Sub(f.streaks[shape].first) >= longestStreak {
		f.deny(now, pod.Shape)
	}
}

// deny leaves shapes to kube-scheduler.
func (f failures) deny(now time.Time, shapes ...*cluster.Shape) {
	for _, shape := range shapes {
		f.denied[shape.ID] = now.Add(deniedFor)
	}
}

// mayBind reports whether a pod is ours to bind, and not left to kube-scheduler.
func (f failures) mayBind(pod *cluster.Pod) bool {
	return pod.Bindable() && !lo.HasKey(f.denied, pod.Shape.ID)
}

// taken reports whether a binding failed because the pod had already been bound or deleted.
func taken(err error) bool { return apierrors.IsConflict(err) || apierrors.IsNotFound(err) }

func (f failures) expire(now time.Time) {
	maps.DeleteFunc(f.skipped, func(_ types.UID, until time.Time) bool { return !now.Before(until) })
	maps.DeleteFunc(f.denied, func(_ string, until time.Time) bool { return !now.Before(until) })
	maps.DeleteFunc(f.streaks, func(_ string, s streak) bool { return now.Sub(s.last) >= streakGap })
}

// refused reports whether an error shows that the write was not made.
func refused(err error) bool {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	return answered && status.Status().Code < http.StatusInternalServerError
}

// confirmBindings asks the API server which unconfirmed bindings were made, and frees the room of the others. If room
// were freed wrongly, the kubelet would reject the next pod to take it.
func (c *controller) confirmBindings(ctx context.Context) error {
	for len(c.unconfirmed) > 0 {
		name := c.unconfirmed[0].node.Name
		bound, err := c.env.ReadPods(ctx, name)
		if err != nil {
			return err
		}
		onNode, others := lo.FilterReject(c.unconfirmed, func(b binding, _ int) bool { return b.node.Name == name })
		for _, b := range onNode {
			if !slices.ContainsFunc(bound, func(pod corev1.Pod) bool { return pod.UID == b.pod.UID }) {
				c.env.State.Forget(b.pod)
			}
		}
		c.unconfirmed = others
	}
	return nil
}
