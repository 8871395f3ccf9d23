package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cli/internal/output"
	"github.com/fleetwright/fleetwright/pkg/cli/internal/source"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
)

// box is a node as it is shown, running or planned.
type box struct {
	source.Instance
	// Name is empty for a planned one.
	Name, Provisioner      string
	allocatable, requested catalog.Resources
	// pods include the daemons.
	pods []*cluster.Pod
}

func newBox(instance source.Instance, allocatable catalog.Resources, pods []*cluster.Pod) box {
	b := box{Instance: instance, allocatable: allocatable, pods: pods}
	for _, pod := range pods {
		b.requested = b.requested.Add(pod.Shape.Requests)
	}
	return b
}

func plannedBoxes(machines []*scheduling.Machine) []box {
	return lo.Map(machines, func(m *scheduling.Machine, _ int) box {
		daemons := lo.Map(m.Daemons, func(d *cluster.Daemon, _ int) *cluster.Pod {
			return &cluster.Pod{Namespace: d.Shape.Namespace, Name: d.Name, Shape: d.Shape, Owner: cluster.Owner{Kind: "DaemonSet", Name: d.Name}}
		})
		b := newBox(source.InstanceFor(m.Offering), m.Offering.Allocatable, slices.Concat(m.Pods, daemons))
		b.Provisioner = m.Source.Name
		return b
	})
}

func runningBoxes(nodes []*cluster.Node, placements []scheduling.Placement) []box {
	placed := lo.Associate(placements, func(p scheduling.Placement) (*cluster.Node, []*cluster.Pod) { return p.Node, p.Pods })
	return lo.Map(nodes, func(node *cluster.Node, _ int) box {
		b := newBox(source.InstanceOf(node), node.Allocatable, slices.Concat(node.Pods, placed[node]))
		b.Name, b.Provisioner = node.Name, node.Source
		return b
	})
}

// fleet is some boxes.
type fleet []box

// Price is the sum of the prices.
func (f fleet) Price() float64 { return lo.SumBy(f, func(b box) float64 { return b.PricePerHour }) }

// Use returns the share of a resource that pods request.
func (f fleet) Use(name corev1.ResourceName) float64 {
	return output.Share(lo.SumBy(f, func(b box) int64 { return b.requested.Get(name) }), lo.SumBy(f, func(b box) int64 { return b.allocatable.Get(name) }))
}

// workloadPods leaves out the daemons.
func (f fleet) workloadPods() []*cluster.Pod {
	return slices.DeleteFunc(lo.FlatMap(f, func(b box, _ int) []*cluster.Pod { return b.pods }), (*cluster.Pod).BelongsToNode)
}

// byKind groups boxes of one Provisioner, type and capacity type, the dearest group first.
func (f fleet) byKind() []fleet {
	groups := lo.PartitionBy(f, func(b box) [3]string { return [3]string{b.Provisioner, b.InstanceType, string(b.CapacityType)} })
	slices.SortStableFunc(groups, func(a, b fleet) int { return cmp.Compare(b.Price(), a.Price()) })
	return groups
}

// zones lists the zones by their last part where they share the rest, as in us-east-1a,b.
func (f fleet) zones() string {
	zones := lo.Compact(lo.UniqMap(f, func(b box, _ int) string { return b.Zone }))
	slices.Sort(zones)
	for i := 1; i < len(zones); i++ {
		zones[i] = strings.TrimPrefix(zones[i], zones[0][:len(zones[0])-1])
	}
	return strings.Join(zones, ",")
}

// workloads names the pods' owners with their counts, the most numerous first.
func workloads(pods []*cluster.Pod) []string {
	groups := lo.PartitionBy(pods, workloadOf)
	slices.SortStableFunc(groups, func(a, b []*cluster.Pod) int { return cmp.Compare(len(b), len(a)) })
	return lo.Map(groups, func(group []*cluster.Pod, _ int) string {
		if len(group) == 1 {
			return workloadOf(group[0])
		}
		return fmt.Sprintf("%s ×%s", workloadOf(group[0]), output.Number(len(group)))
	})
}

func workloadOf(pod *cluster.Pod) string {
	name := cmp.Or(pod.Owner.Name, pod.Name)
	if pod.Owner.Kind == "Node" {
		name = pod.Name
	}
	return pod.Namespace + "/" + strings.TrimSuffix(name, "-"+pod.Shape.Labels["pod-template-hash"])
}

// refusal is the pods that cannot be placed for one reason.
type refusal struct {
	Pods   string
	Reason string
}

func refusals(all []scheduling.Unschedulable) []refusal {
	return lo.Map(lo.PartitionBy(all, func(u scheduling.Unschedulable) string { return u.Reason }), func(group []scheduling.Unschedulable, _ int) refusal {
		pods := lo.Map(group, func(u scheduling.Unschedulable, _ int) string { return u.Pod.Key() })
		return refusal{output.Some(pods, 3), group[0].Reason}
	})
}
