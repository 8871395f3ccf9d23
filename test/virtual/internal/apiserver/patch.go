package apiserver

import (
	"encoding/json"
	"fmt"
	"reflect"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/test/fixtures/store"
)

// part is a top-level field of an object, by its names in JSON and in Go.
type part struct{ key, field string }

var metadata, spec, status = part{"metadata", "ObjectMeta"}, part{"spec", "Spec"}, part{"status", "Status"}

func (p part) of(object client.Object) reflect.Value {
	return reflect.ValueOf(object).Elem().FieldByName(p.field)
}

// patch changes only the given parts, as the status is a subresource.
func (s *server) patch(object client.Object, patch client.Patch, parts ...part) error {
	return s.change(object, func(stored client.Object) error {
		merged := stored.DeepCopyObject().(client.Object)
		var err error
		switch object.(type) {
		case *corev1.Pod, *corev1.Node: // The controller knows only some of their fields.
			err = merge(merged, object, patch, parts)
		default:
			err = replace(merged, object, parts)
		}
		if err != nil {
			return err
		}
		s.store.Save(merged)
		reply(merged, object)
		return nil
	})
}

// merge applies a merge patch part by part, so that what it leaves alone is never encoded.
func merge(into, sent client.Object, patch client.Patch, parts []part) error {
	if patch.Type() != types.MergePatchType {
		return fmt.Errorf("a patch of type %s is not modelled", patch.Type())
	}
	data, err := patch.Data(sent)
	if err != nil {
		return err
	}
	var changes map[string]json.RawMessage
	if err := json.Unmarshal(data, &changes); err != nil {
		return err
	}
	if err := checkPreconditions(into, changes[metadata.key]); err != nil {
		return err
	}
	for _, p := range parts {
		if changes[p.key] == nil {
			continue
		}
		before, err := json.Marshal(p.of(into).Addr().Interface())
		if err != nil {
			return err
		}
		after, err := jsonpatch.MergePatch(before, changes[p.key])
		if err != nil {
			return err
		}
		if err := decode(after, p.of(into)); err != nil {
			return err
		}
	}
	return nil
}

func checkPreconditions(stored client.Object, patchOfMetadata json.RawMessage) error {
	if patchOfMetadata == nil {
		return nil
	}
	var wanted metav1.Preconditions
	if err := json.Unmarshal(patchOfMetadata, &wanted); err != nil {
		return err
	}
	if wanted.UID != nil && *wanted.UID != stored.GetUID() ||
		wanted.ResourceVersion != nil && *wanted.ResourceVersion != stored.GetResourceVersion() {
		return store.Conflict(stored)
	}
	return nil
}

// replace takes the object that was sent for the patch's result, which it is while the resource version holds. All of
// the controller's patches of its own kinds carry one.
func replace(into, sent client.Object, parts []part) error {
	if into.GetResourceVersion() != sent.GetResourceVersion() {
		return store.Conflict(sent)
	}
	for _, p := range parts {
		if reflect.DeepEqual(p.of(into).Addr().Interface(), p.of(sent).Addr().Interface()) {
			continue
		}
		data, err := json.Marshal(p.of(sent).Addr().Interface()) // It loses the fractions of seconds.
		if err != nil {
			return err
		}
		if err := decode(data, p.of(into)); err != nil {
			return err
		}
	}
	return nil
}

func decode(data []byte, into reflect.Value) error {
	into.SetZero()
	return json.Unmarshal(data, into.Addr().Interface())
}
