package loop

import (
	"context"
	"errors"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

// Patch changes a copy of an object and saves the difference, if there is any. It fails with a conflict when
// the object has changed since it was read. It returns the saved object, or the original if it saved nothing.
func Patch[T client.Object](ctx context.Context, c client.Client, object T, change func(T)) (T, error) {
	return patch(object, change, func(changed T, edits client.Patch) error {
		return c.Patch(ctx, changed, edits)
	})
}

// PatchStatus is Patch for the status.
func PatchStatus[T client.Object](ctx context.Context, c client.Client, object T, change func(T)) (T, error) {
	return patch(object, change, func(changed T, edits client.Patch) error {
		return c.Status().Patch(ctx, changed, edits)
	})
}

// PatchStatusWithRetry is PatchStatus with several attempts and no delay between them. After a failure it reads the
// object from the API server, and applies the change to that.
func PatchStatusWithRetry[T client.Object](ctx context.Context, env Env, object T, attempts int, change func(T)) (T, error) {
	for attempt := 1; ; attempt++ {
		saved, err := PatchStatus(ctx, env.Client, object, change)
		if err == nil || attempt >= attempts {
			return saved, err
		}
		if object, err = readAgain(ctx, env.Reader, object); err != nil {
			return object, err
		}
	}
}

// readAgain returns the current version of an object. A later object of the same name counts as a deletion.
func readAgain[T client.Object](ctx context.Context, reader client.Reader, object T) (T, error) {
	current := blank(object)
	switch err := reader.Get(ctx, client.ObjectKeyFromObject(object), current); {
	case apierrors.IsNotFound(err), err == nil && current.GetUID() != object.GetUID():
		return object, goneError{apierrors.NewNotFound(schema.GroupResource{}, object.GetName())}
	case err != nil:
		return object, err
	}
	return current, nil
}

// blank returns an empty object of the same type.
func blank[T client.Object](object T) T {
	return reflect.New(reflect.TypeOf(object).Elem()).Interface().(T)
}

func patch[T client.Object](object T, change func(T), save func(T, client.Patch) error) (T, error) {
	changed := object.DeepCopyObject().(T)
	change(changed)
	edits, err := difference(object, changed)
	if edits == nil || err != nil {
		return object, err
	}
	switch err := save(changed, edits); {
	case apierrors.IsNotFound(err):
		return object, goneError{err}
	case err != nil:
		return object, err
	}
	return changed, nil
}

// AddFinalizer patches our finalizer onto an object.
func AddFinalizer[T client.Object](ctx context.Context, c client.Client, object T) (T, error) {
	if controllerutil.ContainsFinalizer(object, v1alpha1.Finalizer) {
		return object, nil // It saves a copy and a comparison.
	}
	return Patch(ctx, c, object, func(o T) { controllerutil.AddFinalizer(o, v1alpha1.Finalizer) })
}

// RemoveFinalizer patches our finalizer off an object.
func RemoveFinalizer(ctx context.Context, c client.Client, object client.Object) error {
	_, err := Patch(ctx, c, object, func(o client.Object) { controllerutil.RemoveFinalizer(o, v1alpha1.Finalizer) })
	return err
}

// Delete deletes an object, but never a later one of the same name. It is no error if the object has gone.
func Delete(ctx context.Context, c client.Client, object client.Object) error {
	uid := object.GetUID()
	return client.IgnoreNotFound(c.Delete(ctx, object, client.Preconditions{UID: &uid}))
}

// goneError is the NotFound error of a patch.
type goneError struct{ error }

func (e goneError) Unwrap() error { return e.error }

// IgnoreGone returns nil if all that went wrong is that patches found their objects deleted. It keeps any other
// NotFound, such as that of a missing CRD, and any error that is joined with one.
func IgnoreGone(err error) error {
	if allCauses(err, func(cause error) bool { return errors.As(cause, new(goneError)) }) {
		return nil
	}
	return err
}

// OnlyConflicts reports whether all that went wrong is that writes lost a race, which is routine.
func OnlyConflicts(err error) bool { return allCauses(err, apierrors.IsConflict) }

// allCauses reports whether every one of the errors that are joined in err matches.
func allCauses(err error, matches func(error) bool) bool {
	for inner := err; inner != nil; inner = errors.Unwrap(inner) {
		if joined, isJoined := inner.(interface{ Unwrap() []error }); isJoined {
			return !slices.ContainsFunc(joined.Unwrap(), func(one error) bool { return !allCauses(one, matches) })
		}
	}
	return matches(err)
}
