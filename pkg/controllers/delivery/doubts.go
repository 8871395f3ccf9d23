package delivery

import (
	"context"
	"errors"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// refused reports whether an error shows that the write was not made.
func refused(err error) bool {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	return answered && status.Status().Code < http.StatusInternalServerError
}

// confirmBindings asks the API server which doubtful bindings were made, and frees the room of the others. Were it
// freed on a guess, the kubelet would reject the next pod to take it.
func (c *controller) confirmBindings(ctx context.Context) error {
	for len(c.unconfirmed) > 0 {
		name := c.unconfirmed[0].node.Name
		bound, err := c.env.ReadPods(ctx, name)
		if err != nil {
			return err
		}
		c.unconfirmed = slices.DeleteFunc(c.unconfirmed, func(b binding) bool {
			if b.node.Name == name && !slices.ContainsFunc(bound, func(pod corev1.Pod) bool { return pod.UID == b.pod.UID }) {
				c.env.State.Forget(b.pod)
			}
			return b.node.Name == name
		})
	}
	return nil
}
