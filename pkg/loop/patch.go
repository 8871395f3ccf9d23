package loop

import (
	"context"
	"reflect"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Patch changes a copy of an object and saves the difference, if there is any. It fails with a conflict when
// the object has changed since it was read. It returns the saved object, or else the one that it was given.
func Patch[T client.Object](ctx context.Context, c client.Client, object T, change func(T)) (T, error) {
	return patch(object, change, func(changed T, difference client.Patch) error {
		return c.Patch(ctx, changed, difference)
	})
}

// PatchStatus is Patch for the status.
func PatchStatus[T client.Object](ctx context.Context, c client.Client, object T, change func(T)) (T, error) {
	return patch(object, change, func(changed T, difference client.Patch) error {
		return c.Status().Patch(ctx, changed, difference)
	})
}

func patch[T client.Object](object T, change func(T), save func(T, client.Patch) error) (T, error) {
	changed := object.DeepCopyObject().(T)
	change(changed)
	// Most calls change nothing, which the first comparison finds far sooner.
	if reflect.DeepEqual(object, changed) || equality.Semantic.DeepEqual(object, changed) {
		return object, nil
	}
	if err := save(changed, client.MergeFromWithOptions(object, client.MergeFromWithOptimisticLock{})); err != nil {
		return object, err
	}
	return changed, nil
}

// Delete deletes that very object, and not a later one of the same name. One that has gone is no error.
func Delete(ctx context.Context, c client.Client, object client.Object) error {
	uid := object.GetUID()
	return client.IgnoreNotFound(c.Delete(ctx, object, client.Preconditions{UID: &uid}))
}
