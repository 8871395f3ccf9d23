package loop

import (
	"context"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
)

// WriteThrough returns a client whose writes to Nodes and to our own kinds show in the state at once. Without
// it, a pass that ran before the informer caught up would buy the same Machine again. The reader must be
// uncached.
func WriteThrough(c client.Client, reader client.Reader, cache *state.Cache) client.Client {
	return &writeThrough{Client: c, reader: reader, state: cache}
}

type writeThrough struct {
	client.Client
	reader client.Reader
	state  *state.Cache

	mutex sync.Mutex
	// unconfirmed are the objects that a write may have changed, and that could not be read afterwards.
	unconfirmed []client.Object
}

// catchUp learns the outcome of the writes that are still in doubt, and fails if it cannot. It comes before a
// snapshot that a limit or budget is spent from, which would otherwise lack a Machine whose reply was lost.
func (e Env) catchUp(ctx context.Context) error {
	w, writesThrough := e.Client.(*writeThrough)
	if !writesThrough {
		return nil
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for len(w.unconfirmed) > 0 {
		if err := w.read(ctx, w.unconfirmed[0]); err != nil {
			return fmt.Errorf("finding out whether the last write to %s was made: %w", w.unconfirmed[0].GetName(), err)
		}
		w.unconfirmed = slices.Delete(w.unconfirmed, 0, 1)
	}
	return nil
}

func (w *writeThrough) Create(ctx context.Context, object client.Object, options ...client.CreateOption) error {
	return w.recordOutcome(ctx, object, w.Client.Create(ctx, object, options...))
}

func (w *writeThrough) Update(ctx context.Context, object client.Object, options ...client.UpdateOption) error {
	return w.recordOutcome(ctx, object, w.Client.Update(ctx, object, options...))
}

func (w *writeThrough) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.PatchOption) error {
	return w.recordOutcome(ctx, object, w.Client.Patch(ctx, object, patch, options...))
}

func (w *writeThrough) Delete(ctx context.Context, object client.Object, options ...client.DeleteOption) error {
	err := w.Client.Delete(ctx, object, options...)
	if w.tracks(object) {
		w.reread(ctx, object) // The reply does not say whether a finalizer keeps it.
	}
	return err
}

func (w *writeThrough) Status() client.SubResourceWriter {
	return statusWriteThrough{SubResourceWriter: w.Client.Status(), parent: w}
}

type statusWriteThrough struct {
	client.SubResourceWriter
	parent *writeThrough
}

func (s statusWriteThrough) Update(ctx context.Context, object client.Object, options ...client.SubResourceUpdateOption) error {
	return s.parent.recordOutcome(ctx, object, s.SubResourceWriter.Update(ctx, object, options...))
}

func (s statusWriteThrough) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.SubResourcePatchOption) error {
	return s.parent.recordOutcome(ctx, object, s.SubResourceWriter.Patch(ctx, object, patch, options...))
}

func (w *writeThrough) tracks(object client.Object) bool {
	if _, isNode := object.(*corev1.Node); isNode {
		return true
	}
	kind, err := w.GroupVersionKindFor(object)
	return err == nil && kind.Group == v1alpha1.Group
}

// recordOutcome records a write's outcome, and passes on its error.
func (w *writeThrough) recordOutcome(ctx context.Context, object client.Object, err error) error {
	switch {
	case !w.tracks(object):
	case err != nil:
		w.reread(ctx, object) // Either our copy was stale, or the write may have landed after all.
	case object.GetDeletionTimestamp() != nil && len(object.GetFinalizers()) == 0:
		w.state.Delete(object)
	default:
		w.record(object.DeepCopyObject().(client.Object))
	}
	return err
}

// reread leaves an object that it cannot read to catchUp.
func (w *writeThrough) reread(ctx context.Context, object client.Object) {
	if w.read(ctx, object) == nil {
		return
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if !slices.ContainsFunc(w.unconfirmed, func(o client.Object) bool { return o.GetName() == object.GetName() && o.GetUID() == object.GetUID() }) {
		w.unconfirmed = append(w.unconfirmed, object.DeepCopyObject().(client.Object))
	}
}

func (w *writeThrough) read(ctx context.Context, object client.Object) error {
	kind, err := w.GroupVersionKindFor(object)
	if err != nil {
		return err
	}
	blank, err := w.Scheme().New(kind)
	if err != nil {
		return err
	}
	current := blank.(client.Object)
	switch err = w.reader.Get(ctx, client.ObjectKeyFromObject(object), current); {
	case err == nil:
		w.record(current)
	case apierrors.IsNotFound(err) && object.GetUID() != "":
		w.state.Delete(object)
	}
	return client.IgnoreNotFound(err)
}

func (w *writeThrough) record(object client.Object) {
	if trimmed, err := state.Trim(object); err == nil {
		w.state.Update(trimmed.(client.Object))
	}
}
