package loop

import (
	"reflect"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// difference returns the merge patch between two versions of an object, with the older one's resource version as a precondition.
// It is nil if they mean the same.
func difference(before, after client.Object) (client.Patch, error) {
	// Most calls change nothing, which this comparison finds the fastest.
	if reflect.DeepEqual(before, after) {
		return nil, nil
	}
	from, to := withoutSharedFields(before, after)
	if equality.Semantic.DeepEqual(from, to) {
		return nil, nil
	}
	from.SetResourceVersion(before.GetResourceVersion())
	to.SetResourceVersion(after.GetResourceVersion())
	data, err := client.MergeFromWithOptions(from, client.MergeFromWithOptimisticLock{}).Data(to)
	return client.RawPatch(types.MergePatchType, data), err
}

// withoutSharedFields returns shallow copies that lack the fields of metadata, spec and status which are the same in both. The
// patch between them is the same, and making it no longer encodes and decodes the whole of both objects.
func withoutSharedFields(before, after client.Object) (from, to client.Object) {
	a, b := shallowCopy(reflect.ValueOf(before).Elem()), shallowCopy(reflect.ValueOf(after).Elem())
	for i := range a.NumField() {
		if a.Field(i).Kind() == reflect.Struct {
			clearSharedFields(a.Field(i), b.Field(i))
		}
	}
	return a.Addr().Interface().(client.Object), b.Addr().Interface().(client.Object)
}

func clearSharedFields(a, b reflect.Value) {
	restOfA, restOfB := shallowCopy(a), shallowCopy(b)
	for i := range a.NumField() {
		if reflect.DeepEqual(a.Field(i).Addr().Interface(), b.Field(i).Addr().Interface()) {
			restOfA.Field(i).SetZero()
			restOfB.Field(i).SetZero()
		}
	}
	// JSON may leave out a part that is zero. If only one side's were, the patch would add or remove the whole part.
	if restOfA.IsZero() == restOfB.IsZero() {
		a.Set(restOfA)
		b.Set(restOfB)
	}
}

func shallowCopy(value reflect.Value) reflect.Value {
	copied := reflect.New(value.Type()).Elem()
	copied.Set(value)
	return copied
}
