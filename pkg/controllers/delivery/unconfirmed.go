package delivery

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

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
