// Package scaledown writes the hints that pkg/scaledown decides on: taints that order the nodes, and deletion costs on pods.
package scaledown

import (
	"context"
	"errors"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/machines"
	"github.com/fleetwright/fleetwright/pkg/scaledown"
)

// +kubebuilder:rbac:groups="",resources=nodes,verbs=patch
// +kubebuilder:rbac:groups="",resources=pods,verbs=patch

// Hints are never urgent, so they take little of the API server: at most maxWrites of each kind in every pause.
const (
	pause     = 3 * time.Second
	maxWrites = 60
)

// New returns the loop.
func New(env loop.Env) loop.Loop {
	return loop.Loop{
		Name:  "scaledown",
		Wakes: state.BoundPods | state.Nodes | state.NodeSources | state.Other,
		Pause: pause,
		Pass:  func(ctx context.Context) (loop.Result, error) { return pass(ctx, env) },
	}
}

func pass(ctx context.Context, env loop.Env) (loop.Result, error) {
	decide := scaledown.Decide
	if settings := env.Settings(); !settings.ScaleDownHints || settings.DisruptionDryRun {
		decide = scaledown.Clear
	}
	changes := decide(env.Snapshot())
	taint := func(change scaledown.NodeOrder) error {
		_, err := loop.Patch(ctx, env.Client, change.Node.Object, func(node *corev1.Node) {
			machines.SetFillOrder(node, change.Order, env.Clock.Now())
		})
		return err
	}
	err := errors.Join(
		loop.Do(ctx, lo.Take(changes.Nodes, maxWrites), taint),
		loop.Do(ctx, lo.Take(changes.Pods, maxWrites), func(change scaledown.PodCost) error { return annotate(ctx, env, change) }),
	)
	// Each write is a change, which brings the pass that makes the next ones.
	return loop.Result{}, err
}

// annotate never overwrites a value that is not ours: the patch fails if the pod has changed since it was checked.
func annotate(ctx context.Context, env loop.Env, change scaledown.PodCost) error {
	object := &corev1.Pod{}
	err := env.Client.Get(ctx, client.ObjectKey{Namespace: change.Pod.Namespace, Name: change.Pod.Name}, object)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	if object.UID != change.Pod.UID {
		return nil
	}
	// These are the most frequent writes, so the rest of the pod is neither copied nor compared.
	object = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: object.Namespace, Name: object.Name, ResourceVersion: object.ResourceVersion, Annotations: object.Annotations,
	}}
	_, err = loop.Patch(ctx, env.Client, object, func(pod *corev1.Pod) { scaledown.SetCost(pod, change.Cost) })
	return err
}
