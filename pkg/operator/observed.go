package operator

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/restmapper"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/karpenter"
	"github.com/fleetwright/fleetwright/pkg/manifest"
)

// listTimeout is how long a pass waits for the first listings. They go on afterwards, and the next pass waits again.
const listTimeout = time.Minute

// observedCluster follows each of the kinds that a plan reads, for as long as the cluster has that kind.
type observedCluster struct {
	kinds     *follower
	discovery discovery.DiscoveryInterface
	version   uint64
	// changed is set by the informers, and synced once every kind has been listed.
	changed, synced atomic.Bool
}

func newObservedCluster(m manager.Manager, log logr.Logger) (*observedCluster, error) {
	kinds, err := discovery.NewDiscoveryClientForConfigAndClient(m.GetConfig(), m.GetHTTPClient())
	c := &observedCluster{discovery: kinds}
	c.kinds = newFollower(m, log, c.noteChange, func(client.Object) { c.changed.Store(true) })
	return c, err
}

// trimObserved is the informers' transform. It differs from the acting controller's where a plan reads more, or less.
func trimObserved(trimmer *state.Trimmer) toolscache.TransformFunc {
	return func(object any) (any, error) {
		switch object := object.(type) {
		case *appsv1.Deployment:
			object.Annotations, object.Status = nil, appsv1.DeploymentStatus{}
			return state.Trim(object)
		case *unstructured.Unstructured:
			delete(object.Object, "status")
		}
		return trimmer.Trim(object)
	}
}

// Version starts to follow the kinds that are new, and drops those that have gone.
func (c *observedCluster) Version(ctx context.Context) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	wanted, err := c.wantedKinds()
	if err != nil {
		return 0, fmt.Errorf("finding the cluster's kinds: %w", err)
	}
	if err := c.kinds.follow(ctx, wanted...); err != nil {
		return 0, err
	}
	c.synced.Store(true)
	if c.changed.Swap(false) {
		c.version++
	}
	return c.version, nil
}

// wantedKinds returns an example of each kind that a plan reads. Karpenter's are in the version that the cluster prefers.
func (c *observedCluster) wantedKinds() ([]client.Object, error) {
	groups, err := restmapper.GetAPIGroupResources(c.discovery)
	if err != nil {
		return nil, err
	}
	mapper := restmapper.NewDiscoveryRESTMapper(groups)
	var wanted []client.Object
	withTemplates := false
	for _, example := range state.Kinds() {
		example := example.(client.Object)
		kind := c.kinds.kindOf(example)
		if _, err := mapper.RESTMapping(kind.GroupKind(), kind.Version); err == nil && (withTemplates || !isPodTemplate(example)) {
			wanted, withTemplates = append(wanted, example), withTemplates || state.NamesPodTemplates(example)
		}
	}
	for _, kind := range karpenter.Kinds() {
		if mapping, err := mapper.RESTMapping(kind); err == nil {
			example := &unstructured.Unstructured{}
			example.SetGroupVersionKind(mapping.GroupVersionKind)
			wanted = append(wanted, example)
		}
	}
	return wanted, nil
}

// noteChange ignores a change to what was trimmed away, such as a node's heartbeat.
func (c *observedCluster) noteChange(before, after client.Object) {
	if before == nil || after == nil || c.changed.Load() {
		c.changed.Store(true)
		return
	}
	old := before.DeepCopyObject().(client.Object)
	old.SetResourceVersion(after.GetResourceVersion())
	if !equality.Semantic.DeepEqual(old, after) {
		c.changed.Store(true)
	}
}

// Objects returns the objects of each kind in the order in which the API server lists them.
func (c *observedCluster) Objects() (all []manifest.Object) {
	kinds := lo.Keys(c.kinds.followed)
	slices.SortFunc(kinds, func(a, b schema.GroupVersionKind) int { return cmp.Compare(a.String(), b.String()) })
	for _, kind := range kinds {
		objects := lo.MapKeys(c.kinds.followed[kind].current(), func(_ client.Object, key client.ObjectKey) string { return key.String() })
		for _, key := range slices.Sorted(maps.Keys(objects)) {
			all = append(all, objects[key])
		}
	}
	return all
}
