package loop

import (
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// mergePatch holds the new value of each JSON key that has changed: nil if it has gone, and a mergePatch for a changed object.
type mergePatch = map[string]any

// difference returns the merge patch between two versions of an object, with the older one's resource version as a precondition.
// It is nil if they mean the same. client.MergeFrom would encode and decode the whole of both objects.
func difference(before, after client.Object) (client.Patch, error) {
	patch := changedFields(reflect.ValueOf(before).Elem(), reflect.ValueOf(after).Elem())
	if patch == nil {
		return nil, nil
	}
	if before.GetResourceVersion() == "" {
		return nil, fmt.Errorf("patching %s: it has no resource version", before.GetName())
	}
	metadata, _ := patch["metadata"].(mergePatch)
	patch["metadata"] = lo.Assign(metadata, mergePatch{"resourceVersion": before.GetResourceVersion()})
	data, err := json.Marshal(patch)
	return client.RawPatch(types.MergePatchType, data), err
}

// changedFields compares two structs, and returns nil if they mean the same.
func changedFields(before, after reflect.Value) (patch mergePatch) {
	for _, field := range value.TypeReflectEntryOf(before.Type()).OrderedFields() {
		from, to := field.GetFrom(before), field.GetFrom(after)
		var edit any
		var changed bool
		switch wasOmitted, isOmitted := field.CanOmit(from), field.CanOmit(to); {
		case wasOmitted && isOmitted:
		case isOmitted && from.Kind() != reflect.Map:
			changed = !same(from, to)
		case wasOmitted:
			edit, changed = to.Interface(), !same(from, to)
		default:
			edit, changed = changedValue(from, to)
		}
		if changed {
			patch = lo.Assign(patch, mergePatch{field.JsonName: edit})
		}
	}
	return patch
}

// changedValue patches structs and maps part by part, and replaces any other value whole. Even a map that ends up empty loses its
// keys one by one, since the stored one has others if the cache has trimmed it.
func changedValue(from, to reflect.Value) (edit any, changed bool) {
	a, b := reflect.Indirect(from), reflect.Indirect(to)
	switch {
	case a.Kind() == reflect.Struct && b.IsValid() && !value.TypeReflectEntryOf(a.Type()).CanConvertToUnstructured():
		patch := changedFields(a, b)
		return patch, patch != nil
	case same(from, to):
		return nil, false
	case from.Kind() == reflect.Map:
		return changedKeys(from, to), true
	}
	return to.Interface(), true
}

func changedKeys(before, after reflect.Value) mergePatch {
	patch := mergePatch{}
	for _, key := range before.MapKeys() {
		if !after.MapIndex(key).IsValid() {
			patch[key.String()] = nil
		}
	}
	for key, to := range after.Seq2() {
		if from := before.MapIndex(key); !from.IsValid() {
			patch[key.String()] = to.Interface()
		} else if edit, changed := changedValue(from, to); changed {
			patch[key.String()] = edit
		}
	}
	return patch
}

// same tries the quicker comparisons first, since few values change.
func same(a, b reflect.Value) bool {
	return (a.Comparable() && a.Equal(b)) || reflect.DeepEqual(a.Interface(), b.Interface()) ||
		equality.Semantic.DeepEqual(a.Interface(), b.Interface())
}
