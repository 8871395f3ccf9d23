package launch

import (
	"context"
	"errors"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/loop"
)

// writeAttempts is above one because a batch needs all of its writes, and a large one would seldom get them.
const writeAttempts = 3

// insist patches a status, and after a failure tries again on what the API server has.
func insist[T client.Object](ctx context.Context, env loop.Env, object T, change func(T)) (T, error) {
	for attempt := 1; ; attempt++ {
		saved, err := loop.PatchStatus(ctx, env.Client, object, change)
		if err == nil || attempt == writeAttempts {
			return saved, err
		}
		current := reflect.New(reflect.TypeOf(object).Elem()).Interface().(T)
		switch readErr := env.Reader.Get(ctx, client.ObjectKeyFromObject(object), current); {
		case apierrors.IsNotFound(readErr), readErr == nil && current.GetUID() != object.GetUID():
			return object, apierrors.NewNotFound(schema.GroupResource{}, object.GetName())
		case readErr != nil:
			return object, errors.Join(err, readErr)
		}
		object = current
	}
}
