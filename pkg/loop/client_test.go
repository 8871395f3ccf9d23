package loop

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
)

func TestLockingSyncsWritesWhoseReplyWasLost(t *testing.T) {
	scheme := runtime.NewScheme()
	lo.Must0(v1alpha1.AddToScheme(scheme))
	outage := errors.New("connection reset")
	api := fake.NewClientBuilder().WithScheme(scheme).WithInterceptorFuncs(interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, o client.Object, _ ...client.CreateOption) error {
			if o.GetName() == "landed" {
				lo.Must0(c.Create(ctx, o.DeepCopyObject().(client.Object)))
			}
			return outage
		},
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, o client.Object, _ ...client.GetOption) error {
			if outage != nil {
				return outage
			}
			return c.Get(ctx, key, o)
		},
	}).Build()
	cache := state.NewCache(state.Options{})
	env := Env{Client: NewClient(api, api, cache), ProvisioningLock: &sync.Mutex{}}
	for _, name := range []string{"dropped", "landed"} {
		if env.Client.Create(t.Context(), &v1alpha1.Machine{ObjectMeta: metav1.ObjectMeta{Name: name}}) == nil {
			t.Fatal("the create had a reply")
		}
	}

	if _, err := env.LockProvisioning(t.Context()); err == nil {
		t.Fatal("the lock was taken during the outage")
	}
	outage = nil
	_, err := env.LockProvisioning(t.Context())
	if nodes := cache.Snapshot(time.Now(), cluster.DefaultPolicy()).Nodes; err != nil || len(nodes) != 1 || nodes[0].Name != "landed" {
		t.Errorf("got %d Machines and %v, want the one that landed", len(nodes), err)
	}
}
