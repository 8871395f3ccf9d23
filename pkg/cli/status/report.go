package status

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cli/internal/costs"
	"github.com/fleetwright/fleetwright/pkg/cli/internal/source"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/internal/words"
	"github.com/fleetwright/fleetwright/pkg/repack"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
	"github.com/fleetwright/fleetwright/pkg/spend"
)

type report struct {
	// PricePerHour is the Machines' bill, with unused commitment.
	PricePerHour float64 `json:"pricePerHour"`
	// FreshPlanPerHour is what their pods and the pending ones would cost if they were planned afresh.
	FreshPlanPerHour  float64          `json:"freshPlanPerHour"`
	LowerBoundPerHour float64          `json:"lowerBoundPerHour"`
	Spend             *costs.Breakdown `json:"spend"`
	Provisioners      []provisioner    `json:"provisioners"`
	Pools             []pool           `json:"pools"`
	FargateProfiles   []fargateProfile `json:"fargateProfiles"`
	Machines          []machine        `json:"machines"`
	// Commitments has the bill of all nodes, ours or not.
	Commitments *source.Commitments `json:"commitments,omitempty"`
	SpareRoom   costs.SpareCosts    `json:"spareRoom,omitempty"`
	// OtherNodes counts the nodes that are not ours.
	OtherNodes  int                 `json:"otherNodes"`
	Pending     []pending           `json:"pending"`
	Unlaunched  []source.Unlaunched `json:"unlaunched,omitempty"`
	Rolls       []roll              `json:"rolls"`
	Disruption  []action            `json:"disruption"`
	Fruitless   []fruitless         `json:"fruitless"`
	Assumptions []string            `json:"assumptions"`

	MaintenanceWindows []maintenanceWindow `json:"maintenanceWindows,omitempty"`
	ZonalShifts        cluster.ZonalShifts `json:"zonalShifts,omitempty"`
}

type provisioner struct {
	Name string `json:"name"`
	readiness
	Nodes int `json:"nodes"`
	// Replicas is set for a fixed number of nodes.
	Replicas     *int32     `json:"replicas,omitempty"`
	Use          source.Use `json:"use"`
	Limits       []limit    `json:"limits"`
	PricePerHour float64    `json:"pricePerHour"`
}

type limit struct {
	Name  corev1.ResourceName `json:"name"`
	Used  string              `json:"used"`
	Limit string              `json:"limit"`
}

type machine struct {
	Name        string `json:"name"`
	Node        string `json:"node,omitempty"`
	Provisioner string `json:"provisioner"`
	source.Instance
	State   string            `json:"state"`
	Pods    int               `json:"pods"`
	Use     source.Use        `json:"use"`
	Verdict *v1alpha1.Verdict `json:"verdict,omitempty"`
	// FillOrder is set for a node that kube-scheduler is asked to fill after others.
	FillOrder string `json:"fillOrder,omitempty"`
}

type pending struct {
	Pod    string `json:"pod"`
	Reason string `json:"reason"`
}

func isOurs(node *cluster.Node) bool { return node.Machine != nil }

func newReport(ctx context.Context, input *source.Input, namespace string) *report {
	snapshot := input.Snapshot()
	ours := slices.Collect(snapshot.Machines())
	bySource := lo.GroupBy(ours, func(node *cluster.Node) string { return node.Source })
	fresh := repack.Plan(snapshot, isOurs)
	kept := lo.SumBy(lo.Filter(fresh.Kept, func(node *cluster.Node, _ int) bool { return isOurs(node) }), (*cluster.Node).RecordedPrice)
	pools, provisioners := lo.FilterReject(snapshot.NodeSources, func(s *cluster.NodeSource, _ int) bool { return s.Pool != nil })
	var refusals map[types.UID]string
	if len(snapshot.Pending) > 0 {
		refusals = input.LastRefusals(ctx, namespace)
	}
	plan := scheduling.Plan(snapshot)
	whole := costs.BillOf(snapshot, spend.WithSpare(snapshot.Nodes, fresh.SpareBefore))
	bill := whole.Ours()
	spent := costs.NewBreakdown(snapshot, bill)
	onPrices := func() float64 { return kept + fresh.LowerBound }
	r := &report{
		Spend:             spent,
		PricePerHour:      spent.PricePerHour,
		FreshPlanPerHour:  words.Round(costs.BillOf(snapshot, spend.NodesAfter(fresh.Result, fresh.Kept)).Ours().Total()),
		LowerBoundPerHour: words.Round(spend.LowerBound(snapshot, bill, snapshot.Pending, onPrices)),
		Provisioners: lo.Map(provisioners, func(s *cluster.NodeSource, _ int) provisioner {
			return newProvisioner(s, bySource[s.Name])
		}),
		Pools:              lo.Map(pools, func(s *cluster.NodeSource, _ int) pool { return newPool(s, bySource[s.Name]) }),
		FargateProfiles:    lo.Map(snapshot.FargateProfiles, newFargateProfile),
		Machines:           lo.Map(ours, newMachine),
		Commitments:        source.CommitmentsOf(snapshot.Bill()),
		SpareRoom:          costs.NewSpareCosts(snapshot, whole, plan.Spare.Unplaced),
		OtherNodes:         len(snapshot.Nodes) - len(ours),
		Pending:            pendingPods(snapshot, plan, namespace, refusals),
		Unlaunched:         source.UnlaunchedOf(plan),
		Disruption:         actions(snapshot),
		Rolls:              rolls(ours),
		Fruitless:          fruitlessIn(snapshot),
		ZonalShifts:        snapshot.ZonalShifts,
		MaintenanceWindows: maintenanceWindows(snapshot),
	}
	// The bound is on prices before commitments, which may take a plan below it.
	r.LowerBoundPerHour = min(r.LowerBoundPerHour, r.FreshPlanPerHour)
	// The running Machines are a valid plan, so the bound cannot be above their bill. The catalog's prices may be estimates.
	if len(snapshot.Pending) == 0 {
		r.LowerBoundPerHour = min(r.LowerBoundPerHour, r.PricePerHour)
	}
	r.Assumptions = input.PriceNotes(slices.ContainsFunc(r.Machines, func(m machine) bool { return m.CapacityType == v1alpha1.Spot }))
	return r
}

func newProvisioner(nodeSource *cluster.NodeSource, nodes []*cluster.Node) provisioner {
	warning := readinessOf(nodeSource.Provisioner.Status.Conditions).Warning
	return provisioner{
		Name: nodeSource.Name, readiness: readiness{nodeSource.NotReady == "", nodeSource.NotReady, warning},
		Replicas: nodeSource.Provisioner.Spec.Replicas,
		Nodes:    len(nodes), Use: source.UseOf(nodes...), PricePerHour: words.Round(lo.SumBy(nodes, (*cluster.Node).RecordedPrice)),
		Limits: lo.Map(slices.Sorted(maps.Keys(nodeSource.Limits)), func(name corev1.ResourceName, _ int) limit {
			return limit{name, cluster.FormatLimit(name, nodeSource.Used.Of(name)), cluster.FormatLimit(name, nodeSource.Limits[name])}
		}),
	}
}

func newMachine(node *cluster.Node, _ int) machine {
	m := machine{
		Name: node.Machine.Name, Node: lo.FromPtr(node.Object).Name, Provisioner: node.Source, Instance: source.InstanceOf(node),
		State: source.StateOf(node), Use: source.UseOf(node), Verdict: node.Machine.Status.Verdict,
		Pods: len(node.Pods) - lo.CountBy(node.Pods, (*cluster.Pod).BelongsToNode),
	}
	if order := node.FillOrder(); order != cluster.FillFirst {
		m.FillOrder = order.String()
	}
	return m
}

// pendingPods says why each pod is pending. It adds the controller's own refusals, since only it knows of shortages and
// quotas.
func pendingPods(snapshot *cluster.Snapshot, result *scheduling.Result, namespace string, refusals map[types.UID]string) []pending {
	reasons := map[*cluster.Pod]string{}
	explain := func(pods []*cluster.Pod, reason string) {
		for _, pod := range pods {
			reasons[pod] = reason
		}
	}
	for _, assignment := range result.Existing {
		if assignment.Node.Phase == cluster.Open {
			explain(assignment.Pods, "fits on a running node")
		} else {
			explain(assignment.Pods, "waits for a machine that is starting")
		}
	}
	for _, planned := range result.Machines {
		explain(planned.Pods, "needs a new machine of "+planned.Source.Name)
		for _, pod := range planned.Pods {
			if refusal := refusals[pod.UID]; refusal != "" {
				reasons[pod] += ", but the controller launched nothing when it last tried: " + refusal
			}
		}
	}
	for _, refused := range result.Unschedulable {
		reasons[refused.Pod] = refused.Reason
	}
	return lo.FilterMap(snapshot.Pending, func(pod *cluster.Pod, _ int) (pending, bool) {
		unplanned := "waits for its scheduler"
		if pod.Gated {
			unplanned = "has scheduling gates"
		}
		return pending{pod.Key(), cmp.Or(reasons[pod], unplanned)}, namespace == "" || pod.Namespace == namespace
	})
}
