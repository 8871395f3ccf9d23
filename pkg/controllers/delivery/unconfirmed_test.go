package delivery

import (
	"context"
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/metrics"
	"github.com/fleetwright/fleetwright/pkg/settings"
	"github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func TestAFailedBindingKeepsItsRoomUnlessItWasNotMade(t *testing.T) {
	lost := errors.New("connection reset")
	for name, test := range map[string]struct {
		bindErr, listErr error
		made, keepsRoom  bool
	}{
		"made without a reply": {bindErr: lost, made: true, keepsRoom: true},
		"never arrived":        {bindErr: lost},
		"outcome unknown":      {bindErr: apierrors.NewTimeoutError("", 0), listErr: lost, keepsRoom: true},
		"refused":              {bindErr: apierrors.NewBadRequest("denied"), listErr: lost},
	} {
		pod := testobjects.Pod("web")
		api := fake.NewClientBuilder().WithInterceptorFuncs(interceptor.Funcs{
			SubResourceCreate: func(context.Context, client.Client, string, client.Object, client.Object,
				...client.SubResourceCreateOption) error {
				return test.bindErr
			},
			List: func(_ context.Context, _ client.WithWatch, list client.ObjectList, _ ...client.ListOption) error {
				if test.made {
					list.(*corev1.PodList).Items = []corev1.Pod{*pod.Pod}
				}
				return test.listErr
			},
		}).Build()
		env := loop.Env{
			Reader: api, Clock: clocktesting.NewFakeClock(testobjects.Now), Metrics: metrics.NewRegistry(nil), Settings: settings.Default,
			State: testobjects.State(state.Options{},
				testobjects.Machine("new", "m5.large", testobjects.ZoneA).Held().Awaiting(pod, 1), pod),
		}
		env.Client = loop.NewClient(api, api, env.State)
		delivery := New(env)
		if _, err := delivery.Pass(t.Context()); err == nil {
			t.Fatalf("%s: no binding failed", name)
		}
		_, _ = delivery.Pass(t.Context()) // It fails as the listing does.
		if keepsRoom := len(env.Snapshot().Node("new").Pods) == 1; keepsRoom != test.keepsRoom {
			t.Errorf("%s: the pod keeps its room: %t, want %t", name, keepsRoom, test.keepsRoom)
		}
	}
}
