package loop

import (
	"context"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/apis/autoscaling"
	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
)

// Client is a write-through client: its writes to Nodes, ResourceClaims and the kinds that we serve show in the state at once.
// Without that, a pass that ran before the informer caught up would create the same Machine again.
type Client struct {
	client.Client
	reader client.Reader
	state  *state.Cache

	mutex sync.Mutex
	// unconfirmed are the objects that a failed write may have changed, and that could not be read afterwards.
	unconfirmed []client.Object
}

// NewClient wraps a client so that it writes through to the state. The reader must be uncached.
func NewClient(c client.Client, reader client.Reader, cache *state.Cache) *Client {
	return &Client{Client: c, reader: reader, state: cache}
}

// Sync reads back every unconfirmed write. If it returns nil, the state shows all the writes that have returned so far.
func (c *Client) Sync(ctx context.Context) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for len(c.unconfirmed) > 0 {
		if err := c.read(ctx, c.unconfirmed[0]); err != nil {
			return fmt.Errorf("finding out whether the last write to %s was made: %w", c.unconfirmed[0].GetName(), err)
		}
		c.unconfirmed = slices.Delete(c.unconfirmed, 0, 1)
	}
	return nil
}

// Create writes through to the state.
func (c *Client) Create(ctx context.Context, object client.Object, options ...client.CreateOption) error {
	return c.recordOutcome(ctx, object, c.Client.Create(ctx, object, options...))
}

// Update writes through to the state.
func (c *Client) Update(ctx context.Context, object client.Object, options ...client.UpdateOption) error {
	return c.recordOutcome(ctx, object, c.Client.Update(ctx, object, options...))
}

// Patch writes through to the state.
func (c *Client) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.PatchOption) error {
	return c.recordOutcome(ctx, object, c.Client.Patch(ctx, object, patch, options...))
}

// Delete writes through to the state.
func (c *Client) Delete(ctx context.Context, object client.Object, options ...client.DeleteOption) error {
	err := c.Client.Delete(ctx, object, options...)
	if c.tracks(object) {
		c.reread(ctx, object) // The reply does not say whether a finalizer keeps it.
	}
	return err
}

// Status returns a status writer that writes through to the state.
func (c *Client) Status() client.SubResourceWriter {
	return statusWriter{SubResourceWriter: c.Client.Status(), parent: c}
}

type statusWriter struct {
	client.SubResourceWriter
	parent *Client
}

func (s statusWriter) Update(ctx context.Context, object client.Object, options ...client.SubResourceUpdateOption) error {
	return s.parent.recordOutcome(ctx, object, s.SubResourceWriter.Update(ctx, object, options...))
}

func (s statusWriter) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.SubResourcePatchOption) error {
	return s.parent.recordOutcome(ctx, object, s.SubResourceWriter.Patch(ctx, object, patch, options...))
}

func (c *Client) tracks(object client.Object) bool {
	switch object.(type) {
	case *corev1.Node, *resourcev1.ResourceClaim:
		return true
	}
	kind, err := c.GroupVersionKindFor(object)
	return err == nil && (kind.Group == v1alpha1.Group || kind.Group == autoscaling.Group)
}

// recordOutcome records a write's outcome, and passes on its error.
func (c *Client) recordOutcome(ctx context.Context, object client.Object, err error) error {
	switch {
	case !c.tracks(object):
	case err != nil:
		c.reread(ctx, object) // Either our copy was stale, or the write may have landed after all.
	case object.GetDeletionTimestamp() != nil && len(object.GetFinalizers()) == 0:
		c.state.Delete(object)
	default:
		c.record(object.DeepCopyObject().(client.Object))
	}
	return err
}

// reread updates the state from the API server. If that fails, it leaves the object for Sync.
func (c *Client) reread(ctx context.Context, object client.Object) {
	if c.read(ctx, object) == nil {
		return
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	isSame := func(o client.Object) bool { return o.GetName() == object.GetName() && o.GetUID() == object.GetUID() }
	if !slices.ContainsFunc(c.unconfirmed, isSame) {
		c.unconfirmed = append(c.unconfirmed, object.DeepCopyObject().(client.Object))
	}
}

func (c *Client) read(ctx context.Context, object client.Object) error {
	current := blank(object)
	err := c.reader.Get(ctx, client.ObjectKeyFromObject(object), current)
	switch {
	case err == nil:
		c.record(current)
	case apierrors.IsNotFound(err) && object.GetUID() != "":
		c.state.Delete(object)
	}
	return client.IgnoreNotFound(err)
}

func (c *Client) record(object client.Object) {
	if trimmed, err := state.Trim(object); err == nil {
		c.state.Update(trimmed.(client.Object))
	}
}
