package workloads

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/internal/testobjects"
	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
)

// Cluster describes a running cluster.
type Cluster struct {
	// Nodes keeps zone spreads exactly even when it is a multiple of 3.
	Nodes int
	// PodsPerNode leaves out the three daemons, and must fit the largest type.
	PodsPerNode int
	// Fill is the most of its CPU and memory that a node's pods request, from above 0 to 1.
	Fill float64
	Seed uint64
}

// runningFamilies are what a cluster that has grown over some years might run.
var runningFamilies = []string{"c5", "c6a", "c6i", "m5", "m6a", "m6i", "r5", "r6a", "r6i"}

// Running returns a cluster of our own open nodes that run Services, with nothing pending. Each node is the
// smallest of a random family that holds its pods at the fill, so there is money to be saved. The
// catalog's types must be among the embedded ones.
func Running(c *catalog.Catalog, cluster Cluster) *Workload {
	w := Generate(Services, cluster.Nodes*cluster.PodsPerNode, cluster.Seed)
	for _, d := range w.Deployments {
		if int(*d.Spec.Replicas) > cluster.Nodes {
			d.Spec.Template.Spec.Affinity = nil
		}
	}
	// Dealing pods round the nodes, whose zones take turns, keeps to both of the Services' rules.
	hands := make([][]*corev1.Pod, cluster.Nodes)
	for i, pod := range w.PendingPods() {
		hands[i%cluster.Nodes] = append(hands[i%cluster.Nodes], pod)
	}
	w.Deployments = nil

	random := rand.New(rand.NewPCG(cluster.Seed, 1))
	families := lo.GroupBy(lo.Reject(c.Types, func(t *catalog.InstanceType, _ int) bool { return t.BareMetal }), (*catalog.InstanceType).Family)
	for i, pods := range hands {
		name, zone := fmt.Sprintf("node-%d", i), zones[i%len(zones)]
		for _, set := range w.DaemonSets {
			pods = append(pods, podOf(&set.Spec.Template, set, "DaemonSet", set.Name+"-"+name))
		}
		var requested catalog.Resources
		for _, pod := range pods {
			testobjects.PodBuilder{Pod: pod}.On(name)
			requested = requested.Add(catalog.ResourcesOf(pod.Spec.Containers[0].Resources.Requests))
		}
		room := catalog.Resources{
			MilliCPU: int64(float64(requested.MilliCPU) / cluster.Fill), Memory: int64(float64(requested.Memory) / cluster.Fill), Pods: int64(len(pods)),
		}
		first := random.IntN(len(runningFamilies))
		t := smallest(families, slices.Concat(runningFamilies[first:], runningFamilies[:first]), room)
		w.addNode(name, zone, t)
		w.Running = append(w.Running, pods...)
	}
	return w
}

// smallest looks in each family in turn, and settles for the largest type of all.
func smallest(families map[string][]*catalog.InstanceType, order []string, room catalog.Resources) *catalog.InstanceType {
	for _, family := range order {
		fitting := lo.Filter(families[family], func(t *catalog.InstanceType, _ int) bool {
			_, allocatable := catalog.Size(t, catalog.Setup{})
			return room.Fits(allocatable)
		})
		if len(fitting) > 0 {
			return lo.MinBy(fitting, func(a, b *catalog.InstanceType) bool { return a.VCPU < b.VCPU })
		}
	}
	return lo.MaxBy(families["r6a"], func(a, b *catalog.InstanceType) bool { return a.VCPU > b.VCPU })
}

func (w *Workload) addNode(name, zone string, t *catalog.InstanceType) {
	built := testobjects.Machine(name, t.Name, zone).Of(w.Provisioners[0].Name)
	node, machine := built.Node.Node, built.Machine
	nodeLabels := node.Labels
	node.TypeMeta, node.ObjectMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}, stored("", name)
	node.Labels = nodeLabels
	machine.TypeMeta = metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "Machine"}
	machine.ObjectMeta = stored("", "machine-"+name)
	w.Nodes, w.Machines = append(w.Nodes, node), append(w.Machines, machine)
}
