package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kwok "sigs.k8s.io/karpenter/kwok/cloudprovider"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/fleetwright/fleetwright/test/peer/internal/protocol"
)

// provider is Karpenter's simulated-node provider, which chooses each instance's type and zone. The Node is left to the
// sandbox's kubelets, as Fleetwright's are. So instances are remembered here, where kwok would look for their Nodes.
type provider struct {
	*kwok.CloudProvider
	kube  client.Client
	types protocol.InstanceTypes

	mutex sync.Mutex
	// running is by provider id.
	running map[string]*karpv1.NodeClaim
}

// withoutNodes drops the only thing that kwok creates, which is a Node.
type withoutNodes struct{ client.Client }

func (withoutNodes) Create(context.Context, client.Object, ...client.CreateOption) error { return nil }

func newProvider(ctx context.Context, kube client.Client, types protocol.InstanceTypes) *provider {
	return &provider{
		CloudProvider: kwok.NewCloudProvider(ctx, kube, nil), kube: kube, types: types, running: map[string]*karpv1.NodeClaim{},
	}
}

func (p *provider) GetInstanceTypes(_ context.Context, pool *karpv1.NodePool) ([]*cloudprovider.InstanceType, error) {
	return p.types[pool.Name], nil
}

func (p *provider) Create(ctx context.Context, claim *karpv1.NodeClaim) (*karpv1.NodeClaim, error) {
	offered := p.types[claim.Labels[karpv1.NodePoolLabelKey]]
	launched, err := kwok.NewCloudProvider(ctx, withoutNodes{p.kube}, offered).Create(ctx, claim)
	if err != nil {
		return nil, err
	}
	chosen, _ := lo.Find(offered, func(t *cloudprovider.InstanceType) bool {
		return t.Name == launched.Labels[corev1.LabelInstanceTypeStable]
	})
	// kwok gives the pods' requests as the capacity, which would count wrongly against a NodePool's limits.
	launched.Status.Capacity, launched.Status.Allocatable = chosen.Capacity.DeepCopy(), chosen.Allocatable().DeepCopy()
	launched.Status.ProviderID = fmt.Sprintf("aws:///%s/%s", launched.Labels[corev1.LabelTopologyZone], claim.Name)
	launched.Annotations[protocol.AnnotationLaunchedAt] = time.Now().Format(time.RFC3339Nano)

	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.running[launched.Status.ProviderID] = launched.DeepCopy()
	return launched, nil
}

// Delete ends the instance at once, as kwok does.
func (p *provider) Delete(ctx context.Context, claim *karpv1.NodeClaim) error {
	p.mutex.Lock()
	delete(p.running, claim.Status.ProviderID)
	p.mutex.Unlock()
	return p.CloudProvider.Delete(ctx, claim)
}

func (p *provider) Get(_ context.Context, providerID string) (*karpv1.NodeClaim, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if claim, found := p.running[providerID]; found {
		return claim.DeepCopy(), nil
	}
	return nil, cloudprovider.NewNodeClaimNotFoundError(fmt.Errorf("%s is not running", providerID))
}

func (p *provider) List(context.Context) ([]*karpv1.NodeClaim, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return lo.MapToSlice(p.running, func(_ string, claim *karpv1.NodeClaim) *karpv1.NodeClaim { return claim.DeepCopy() }), nil
}
