package testrig

import (
	"context"
	"errors"
	"sync"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/uuid"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

// Scheme holds Kubernetes' kinds and ours.
var Scheme = sync.OnceValue(func() *runtime.Scheme {
	s := runtime.NewScheme()
	lo.Must0(errors.Join(clientgoscheme.AddToScheme(s), v1alpha1.AddToScheme(s)))
	return s
})

// clockedTracker dates deletions by a test's clock, where the fake client would use the wall clock.
type clockedTracker struct {
	clienttesting.ObjectTracker
	clock clock.PassiveClock
}

func (t clockedTracker) Update(gvr schema.GroupVersionResource, object runtime.Object, ns string, options ...metav1.UpdateOptions) error {
	if next := object.(metav1.Object); next.GetDeletionTimestamp() != nil {
		held, err := t.Get(gvr, ns, next.GetName())
		if err != nil {
			return err
		}
		next.SetDeletionTimestamp(lo.CoalesceOrEmpty(held.(metav1.Object).GetDeletionTimestamp(), new(metav1.NewTime(t.clock.Now()))))
	}
	return t.ObjectTracker.Update(gvr, object, ns, options...)
}

// NewAPI returns a fake API server. It gives a new object a UID, and the clock's time unless it has an age.
func NewAPI(clock clock.PassiveClock) client.WithWatch {
	// The default tracker manages fields, which takes most of a test's time.
	tracker := clienttesting.NewObjectTracker(Scheme(), serializer.NewCodecFactory(Scheme()).UniversalDecoder())
	return fake.NewClientBuilder().WithScheme(Scheme()).
		WithObjectTracker(clockedTracker{tracker, clock}).
		WithStatusSubresource(&v1alpha1.Machine{}, &v1alpha1.Provisioner{}, &v1alpha1.MachinePool{}, &v1alpha1.ManagedMachinePool{}).
		WithIndex(&corev1.Pod{}, "spec.nodeName", func(o client.Object) []string { return []string{o.(*corev1.Pod).Spec.NodeName} }).
		WithInterceptorFuncs(interceptor.Funcs{
			Create: func(ctx context.Context, c client.WithWatch, o client.Object, options ...client.CreateOption) error {
				o.SetUID(uuid.NewUUID())
				o.SetCreationTimestamp(lo.CoalesceOrEmpty(o.GetCreationTimestamp(), metav1.NewTime(clock.Now())))
				return c.Create(ctx, o, options...)
			},
		}).Build()
}

// AroundWrites returns a client that hands each write to a function, with a name for it such as "patch node-1".
func AroundWrites(api client.WithWatch, around func(name string, write func() error) error) client.WithWatch {
	return interceptor.NewClient(api, interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, o client.Object, options ...client.CreateOption) error {
			return around("create "+o.GetName(), func() error { return c.Create(ctx, o, options...) })
		},
		Delete: func(ctx context.Context, c client.WithWatch, o client.Object, options ...client.DeleteOption) error {
			return around("delete "+o.GetName(), func() error { return c.Delete(ctx, o, options...) })
		},
		Patch: func(ctx context.Context, c client.WithWatch, o client.Object, p client.Patch, options ...client.PatchOption) error {
			return around("patch "+o.GetName(), func() error { return c.Patch(ctx, o, p, options...) })
		},
		SubResourcePatch: func(ctx context.Context, c client.Client, _ string, o client.Object, p client.Patch, options ...client.SubResourcePatchOption) error {
			return around("status "+o.GetName(), func() error { return c.Status().Patch(ctx, o, p, options...) })
		},
	})
}
