// Package nodes turns a simulator's instances into the nodes of a real cluster. It stands in for their kubelets, the
// cloud controller, the EBS driver, the drivers of devices, a load balancer controller, Fargate and the drains of managed node groups.
//
// Start with sync in node.go, which reconciles one instance. Package kubelet makes the decisions, and this one makes
// the API calls.
package nodes

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"math"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/internal/ebs"
	"github.com/fleetwright/fleetwright/pkg/sandbox/internal/fargate"
	"github.com/fleetwright/fleetwright/pkg/sandbox/internal/loadbalancer"
	"github.com/fleetwright/fleetwright/pkg/sandbox/internal/work"
	"github.com/fleetwright/fleetwright/pkg/sandbox/kubelet"
)

const (
	pollInterval = 250 * time.Millisecond
	workers      = 16
	byNode       = "node"
)

// Cloud is the part of the simulator that nodes need.
type Cloud interface {
	fargate.Profiles
	loadbalancer.Cloud
	Instances() []awssim.Instance
	ReportBoot(instanceID string, joined bool)
	ReportDrained(instanceID string)
}

// Options say where the nodes come from and how they boot.
type Options struct {
	Cloud   Cloud
	Catalog *catalog.Catalog
	// Cluster is what user data must name for a node to join.
	Cluster awssim.Cluster
	// BootDelay is the time from launch to registration. Each instance takes up to BootJitter more.
	BootDelay, BootJitter time.Duration
	PodTimes              kubelet.PodTimes
	// Heartbeat is how often each lease is renewed.
	Heartbeat time.Duration
	Log       *slog.Logger
}

type manager struct {
	Options
	client  kubernetes.Interface
	nodes   corelisters.NodeLister
	pods    cache.Indexer
	volumes *ebs.Driver
	// Both hold instance ids. Leases have a queue of their own, so that a rush of pods makes no node look dead.
	queue, leases *work.Queue

	mutex     sync.Mutex
	simulated map[string]*simulatedNode
	// owners maps a node's name to the instance that last registered it.
	owners map[string]string
}

// Start runs the nodes until the context ends. The function that it returns waits until they have stopped.
func Start(ctx context.Context, config *rest.Config, options Options) (stopped func(), err error) {
	config = rest.CopyConfig(config)
	config.ContentType, config.UserAgent = runtime.ContentTypeProtobuf, "simulated-nodes"
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	m := &manager{Options: options, client: client, simulated: map[string]*simulatedNode{}, owners: map[string]string{}}
	m.queue, m.leases = work.NewQueue(m.sync), work.NewQueue(m.renewLease)
	factory := informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithTransform(ctrlcache.TransformStripManagedFields()))
	if err := m.watch(factory); err != nil {
		return nil, err
	}
	if err := m.volumes.Install(ctx); err != nil {
		return nil, err
	}
	balancers, err := loadbalancer.New(m.Cloud, factory)
	if err != nil {
		return nil, err
	}
	if err := windowsAddresses.Serve(ctx, client); err != nil {
		return nil, fmt.Errorf("serving the webhook for Windows pods: %w", err)
	}
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())

	var group sync.WaitGroup
	group.Go(func() { m.queue.Run(ctx, workers, m.Log) })
	group.Go(func() { m.leases.Run(ctx, workers, m.Log) })
	group.Go(func() { m.volumes.Run(ctx, m.Log) })
	group.Go(func() { balancers.Run(ctx, m.Log) })
	group.Go(func() { fargate.Run(ctx, client, m.Cloud, m.Log) })
	group.Go(func() { wait.Until(m.poll, pollInterval, ctx.Done()) })
	return group.Wait, nil
}

func (m *manager) watch(factory informers.SharedInformerFactory) (err error) {
	pods := factory.InformerFor(&corev1.Pod{}, func(client kubernetes.Interface, _ time.Duration) cache.SharedIndexInformer {
		return coreinformers.NewFilteredPodInformer(client, metav1.NamespaceAll, 0,
			cache.Indexers{byNode: func(pod any) ([]string, error) { return []string{pod.(*corev1.Pod).Spec.NodeName}, nil }},
			func(options *metav1.ListOptions) { options.FieldSelector = "spec.nodeName!=" })
	})
	nodes := factory.Core().V1().Nodes()
	m.pods, m.nodes = pods.GetIndexer(), nodes.Lister()
	if m.volumes, err = ebs.New(m.Cloud.Region(), m.client, factory); err != nil {
		return err
	}
	return errors.Join(
		work.OnChange(pods, func(pod *corev1.Pod) { m.wake(pod.Spec.NodeName) }),
		work.OnChange(nodes.Informer(), func(node *corev1.Node) { m.wake(node.Name) }),
	)
}

func (m *manager) wake(nodeName string) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if id, known := m.owners[nodeName]; known {
		m.queue.Add(id)
	}
}

// poll queues the instances that have changed, and drops those that the simulator has forgotten.
func (m *manager) poll() {
	instances := m.Cloud.Instances()
	m.mutex.Lock()
	defer m.mutex.Unlock()
	simulated := make(map[string]*simulatedNode, len(instances))
	for _, instance := range instances {
		n := m.simulated[instance.ID]
		if n == nil {
			n = &simulatedNode{}
		}
		if old := n.latest; old.State != instance.State || old.Boot != instance.Boot ||
			old.Unhealthy != instance.Unhealthy || old.Draining != instance.Draining || old.Shifted != instance.Shifted {
			m.queue.Add(instance.ID)
		}
		n.latest, simulated[instance.ID] = instance, n
	}
	m.simulated = simulated
	for name, id := range m.owners {
		if simulated[id] == nil {
			delete(m.owners, name)
		}
	}
}

func (m *manager) lookUp(id string) (*simulatedNode, awssim.Instance) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if n := m.simulated[id]; n != nil {
		return n, n.latest
	}
	return nil, awssim.Instance{}
}

// jitter spreads instances evenly over a span of time.
func jitter(id string, span time.Duration) time.Duration {
	return time.Duration(float64(span) * float64(crc32.ChecksumIEEE([]byte(id))) / math.MaxUint32)
}
