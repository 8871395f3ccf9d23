package main

import (
	"context"
	"errors"
	"math"
	"runtime"
	"time"

	"github.com/go-logr/logr"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	karpoptions "sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/test/peer/internal/translate"
)

// emptyCluster answers Karpenter's lists of running pods at no cost.
type emptyCluster struct{ client.Client }

func (emptyCluster) List(context.Context, client.ObjectList, ...client.ListOption) error { return nil }

// karpenter gives it its best case: every core, no logging, no API server, and only the types that it may use.
func karpenter(in input, types *catalog.Catalog, limit time.Duration) contender {
	snapshot := in.Snapshot(types)
	keys := translate.LabelsInUse(snapshot)
	karpv1.WellKnownLabels = karpv1.WellKnownLabels.Union(keys)
	return func() func() (outcome, error) {
		var pools []*karpv1.NodePool
		offered := map[string][]*cloudprovider.InstanceType{}
		for _, source := range snapshot.NodeSources {
			pools = append(pools, translate.NodePool(source))
			offered[source.Name] = translate.InstanceTypes(source, keys)
		}
		pods := in.PendingPods()
		daemons := lo.Map(in.DaemonSets, func(set *appsv1.DaemonSet, _ int) *corev1.Pod {
			meta := metav1.ObjectMeta{Namespace: set.Namespace, Name: set.Name}
			return &corev1.Pod{ObjectMeta: meta, Spec: *set.Spec.Template.Spec.DeepCopy()}
		})
		return func() (outcome, error) {
			ctx := karpoptions.ToContext(context.Background(), &karpoptions.Options{IgnoreDRARequests: true})
			ctx = log.IntoContext(ctx, logr.Discard())
			ctx, cancel := context.WithTimeout(ctx, limit)
			defer cancel()

			cores := scheduler.NumConcurrentReconciles(runtime.GOMAXPROCS(0))
			nothing := state.NewCluster(clock.RealClock{}, emptyCluster{}, nil)
			topology, err := scheduler.NewTopology(ctx, emptyCluster{}, nothing, nil, pools, offered, pods, cores)
			if err != nil {
				return outcome{}, err
			}
			results, err := scheduler.NewScheduler(ctx, emptyCluster{}, pools, nothing, nil, topology, offered, daemons,
				events.NewRecorder(&record.FakeRecorder{}), clock.RealClock{}, nil, nil, cores).Solve(ctx, pods)
			if err != nil && !errors.Is(err, context.DeadlineExceeded) {
				return outcome{}, err
			}
			return outcomeOf(results), nil
		}
	}
}

// outcomeOf prices each node at the cheapest offering that it could be launched as.
func outcomeOf(results scheduler.Results) outcome {
	result := outcome{machines: len(results.NewNodeClaims)}
	for _, claim := range results.NewNodeClaims {
		cheapest := math.Inf(1)
		for _, option := range claim.InstanceTypeOptions {
			for _, offering := range option.Offerings {
				if offering.Price < cheapest && claim.Requirements.Intersects(offering.Requirements) == nil {
					cheapest = offering.Price
				}
			}
		}
		result.placed, result.price = result.placed+len(claim.Pods), result.price+cheapest
	}
	return result
}
