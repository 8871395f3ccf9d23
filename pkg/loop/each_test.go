package loop

import (
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

func TestEachIgnoresOnlyPatchesOfDeletedObjects(t *testing.T) {
	api := fake.NewFakeClient()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "deleted", ResourceVersion: "1"}}
	_, gone := AddFinalizer(t.Context(), api, node)
	notFound := api.Get(t.Context(), client.ObjectKeyFromObject(node), &corev1.Node{})
	for name, test := range map[string]struct {
		err     error
		ignored bool
	}{
		"a patch":                 {fmt.Errorf("saving: %w", gone), true},
		"two patches":             {errors.Join(gone, gone), true},
		"another NotFound":        {notFound, false},
		"a patch and another one": {fmt.Errorf("saving: %w", errors.Join(gone, errors.New("broken"))), false},
	} {
		if err := Do(t.Context(), []error{test.err}, func(err error) error { return err }); (err == nil) != test.ignored {
			t.Errorf("%s: Do returned %v", name, err)
		}
	}
}

func TestSoonestTellsNowFromNever(t *testing.T) {
	now := time.Unix(1e9, 0)
	if got := Soonest(Result{}, RequeueAfter(time.Minute), RequeueAt(now.Add(-time.Hour), now)); got != RequeueNow() {
		t.Errorf("with a deadline that has passed, got %+v", got)
	}
	if got := Soonest(Result{}, RequeueAt(time.Time{}, now)); got != (Result{}) {
		t.Errorf("with no deadline, got %+v", got)
	}
}
