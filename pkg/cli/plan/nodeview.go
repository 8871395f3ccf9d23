package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cli/internal/source"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/internal/words"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
	"github.com/fleetwright/fleetwright/pkg/spend"
)

// nodeView is a running or planned node, with what is needed to print it.
type nodeView struct {
	source.Instance
	// Name is empty for a planned one.
	Name, Provisioner      string
	allocatable, requested catalog.Resources
	// pods include the daemons.
	pods []*cluster.Pod
	// spare are the pods that it keeps room for. They are not counted as requested.
	spare []*cluster.Pod
}

func newNodeView(instance source.Instance, allocatable catalog.Resources, pods []*cluster.Pod) nodeView {
	view := nodeView{Instance: instance, allocatable: allocatable}
	view.pods, view.spare = lo.FilterReject(pods, func(pod *cluster.Pod, _ int) bool { return pod.Spare == nil })
	for _, pod := range view.pods {
		view.requested = view.requested.Add(pod.Shape.Requests)
	}
	return view
}

func plannedViews(machines []*scheduling.Machine) []nodeView {
	return lo.Map(machines, func(m *scheduling.Machine, _ int) nodeView {
		view := newNodeView(source.InstanceFor(m.Offering), m.Offering.Allocatable, spend.PodsOf(m))
		view.Provisioner = m.Source.Name
		return view
	})
}

func runningViews(nodes []*cluster.Node) []nodeView {
	return lo.Map(nodes, func(node *cluster.Node, _ int) nodeView {
		view := newNodeView(source.InstanceOf(node), node.Allocatable, node.Pods)
		view.Name, view.Provisioner = node.Name, node.Source
		return view
	})
}

// nodeViews is a list of nodes to print.
type nodeViews []nodeView

// Price is the sum of the prices.
func (views nodeViews) Price() float64 {
	return lo.SumBy(views, func(view nodeView) float64 { return view.PricePerHour })
}

// Use returns the share of a resource that pods request.
func (views nodeViews) Use(name corev1.ResourceName) float64 {
	requested := lo.SumBy(views, func(view nodeView) int64 { return view.requested.Get(name) })
	allocatable := lo.SumBy(views, func(view nodeView) int64 { return view.allocatable.Get(name) })
	return words.Share(requested, allocatable)
}

// workloadPods leaves out the daemons.
func (views nodeViews) workloadPods() []*cluster.Pod {
	pods := lo.FlatMap(views, func(view nodeView, _ int) []*cluster.Pod { return view.pods })
	return slices.DeleteFunc(pods, (*cluster.Pod).BelongsToNode)
}

func (views nodeViews) sparePods() []*cluster.Pod {
	return lo.FlatMap(views, func(view nodeView, _ int) []*cluster.Pod { return view.spare })
}

// byKind groups the nodes by Provisioner, instance type and capacity type, the most expensive group first.
func (views nodeViews) byKind() []nodeViews {
	groups := lo.PartitionBy(views, func(view nodeView) [3]string {
		return [3]string{view.Provisioner, view.InstanceType, view.Capacity()}
	})
	slices.SortStableFunc(groups, func(a, b nodeViews) int { return cmp.Compare(b.Price(), a.Price()) })
	return groups
}

// zones lists the zones by their last part where they share the rest, as in us-east-1a,b.
func (views nodeViews) zones() string {
	zones := lo.Compact(lo.UniqMap(views, func(view nodeView, _ int) string { return view.Zone }))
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
		return fmt.Sprintf("%s ×%s", workloadOf(group[0]), words.Number(len(group)))
	})
}

func workloadOf(pod *cluster.Pod) string {
	if pod.Spare != nil {
		return pod.Spare.Owner.String()
	}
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
	byReason := lo.PartitionBy(all, func(u scheduling.Unschedulable) string { return u.Reason })
	return lo.Map(byReason, func(group []scheduling.Unschedulable, _ int) refusal {
		pods := lo.Map(group, func(u scheduling.Unschedulable, _ int) string { return u.Pod.Key() })
		return refusal{words.Some(pods, 3), group[0].Reason}
	})
}
