package explain

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cli/exit"
	"github.com/fleetwright/fleetwright/pkg/cli/internal/costs"
	"github.com/fleetwright/fleetwright/pkg/cli/internal/output"
	"github.com/fleetwright/fleetwright/pkg/cli/internal/source"
	"github.com/fleetwright/fleetwright/pkg/cli/internal/timeline"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/disruption"
	"github.com/fleetwright/fleetwright/pkg/internal/words"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
	"github.com/fleetwright/fleetwright/pkg/spend"
)

func newNodeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "node NAME",
		Aliases: []string{"nodes", "no", "machine"},
		Short:   "Say why a node was launched, what it costs and what keeps it",
		Long: `Explain node takes the name of a Node or of its Machine. It says which pods the node was launched for, what
it costs, and what keeps it: a pod, a PodDisruptionBudget, a budget or an annotation, by name, or that
nothing cheaper exists. In a live cluster that is the controller's own verdict.

For a node that has gone, it says why it was launched and removed, and which pods were evicted from it.`,
		Example: `  # Why is this node still there?
  fleetwright explain node ip-10-0-12-34.ec2.internal

  # Would it go if this PodDisruptionBudget were applied?
  fleetwright explain node ip-10-0-12-34.ec2.internal --cluster -f pdb.yaml`,
		Args: cobra.ExactArgs(1),
	}
	flags := source.AddFlags(cmd, source.Cluster)
	format := output.AddFormat(cmd, output.Table, output.JSON, output.YAML)
	cmd.ValidArgsFunction = flags.Complete("Node")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		input, err := flags.Load(cmd.Context())
		if err != nil {
			return err
		}
		snapshot := input.Snapshot()
		name := path.Base(args[0]) // "kubectl get -o name" puts the kind first.
		node, found := lo.Find(snapshot.Nodes, func(node *cluster.Node) bool {
			return node.Name == name || node.Machine != nil && node.Machine.Name == name
		})
		if found {
			r := explainNode(input, snapshot, node)
			return format.Print(cmd.OutOrStdout(), r, r.write)
		}
		log := readHistory(cmd, input)
		if r := explainGoneNode(log, name, snapshot.Now); r != nil {
			return format.Print(cmd.OutOrStdout(), r, r.writeGone)
		}
		return notInHistory(fmt.Errorf("no node or Machine is named %q", name), log)
	}
	return exit.AtInterrupt(cmd)
}

type nodeReport struct {
	Node        string `json:"node"`
	Machine     string `json:"machine,omitempty"`
	Provisioner string `json:"provisioner,omitempty"`
	source.Instance
	State   string    `json:"state"`
	Created time.Time `json:"created,omitzero"`
	// LaunchedFor and Replaces say why it was launched.
	LaunchedFor []v1alpha1.ShapeCount `json:"boughtFor"`
	Replaces    []string              `json:"replaces"`
	Pods        []string              `json:"pods"`
	Use         source.Use            `json:"use"`
	Verdict     v1alpha1.Verdict      `json:"verdict"`
	// FillOrder is set for a node that kube-scheduler is asked to fill after others.
	FillOrder string `json:"fillOrder,omitempty"`
	// FillTaints are the keys of the taints that ask for that.
	FillTaints []string `json:"fillTaints,omitempty"`
	// SpareRoom is the part of each owner's that the node has.
	SpareRoom costs.SpareCosts `json:"spareRoom,omitempty"`
	// LaunchedForSpare is the spare room that it was launched for.
	LaunchedForSpare []v1alpha1.SpareCount `json:"boughtForSpare,omitempty"`
	// BilledPerHour is its share of the bill, at the commitments' rates. It is set only if they cover some of it.
	BilledPerHour *float64 `json:"billedPerHour,omitempty"`
	// SpotRisk is set when the risk of interruption adds to its cost.
	SpotRisk string `json:"spotRisk,omitempty"`
	// Fruitless says why its launch did not achieve what it was for.
	Fruitless string `json:"fruitless,omitempty"`
	// History is set for a node that has gone.
	History     []timeline.Entry `json:"history,omitempty"`
	Assumptions []string         `json:"assumptions"`
}

func explainNode(input *source.Input, snapshot *cluster.Snapshot, node *cluster.Node) *nodeReport {
	machine := lo.FromPtr(node.Machine)
	r := &nodeReport{
		Node: node.Name, Machine: machine.Name, Provisioner: node.Source, Instance: source.InstanceOf(node),
		State: source.StateOf(node), Created: machine.CreationTimestamp.UTC(), Use: source.UseOf(node),
		LaunchedFor: lo.CoalesceSliceOrEmpty(machine.Spec.Shapes), Replaces: lo.CoalesceSliceOrEmpty(machine.Spec.Replaces),
		Pods: lo.FilterMap(node.Pods, func(pod *cluster.Pod, _ int) (string, bool) { return pod.Key(), !pod.BelongsToNode() }),
	}
	r.SpareRoom, r.LaunchedForSpare = spareRoomOn(snapshot, node), machine.Spec.Spare
	r.Assumptions = input.NotesOn(r.Instance)
	if order := node.FillOrder(); order != cluster.FillFirst {
		r.FillOrder, r.FillTaints = order.String(), order.Taints()
	}
	if billed := snapshot.Bill().Of(node); billed != node.Price {
		r.BilledPerHour = new(words.Round(billed))
	}
	if node.Type != nil {
		r.SpotRisk = describeRisk(snapshot.SpotRisk, node.Type, node.Zone, r.CapacityType)
	}
	if input.Online && machine.Status.Verdict != nil && node.Phase != cluster.Leaving {
		r.Verdict = *machine.Status.Verdict
		r.Assumptions = append(r.Assumptions, "The verdict is the last that the controller wrote. On a busy node it can be a minute old.")
	} else if verdict, found := disruption.Decide(snapshot).Verdict(node.Name); found {
		r.Verdict = v1alpha1.Verdict{Reason: string(verdict.Code), Message: verdict.Message}
	}
	if fruitful := machine.Condition(v1alpha1.ConditionFruitful); fruitful.Status == metav1.ConditionFalse {
		r.Fruitless = fruitful.Message
	}
	if drained := machine.Condition(v1alpha1.ConditionDrained); drained.Message != "" {
		r.Verdict.Message += fmt.Sprintf(". Its drain waits (%s): %s", drained.Reason, drained.Message)
	}
	return r
}

func spareRoomOn(snapshot *cluster.Snapshot, node *cluster.Node) costs.SpareCosts {
	whole := costs.BillOf(snapshot, spend.WithSpare(snapshot.Nodes, scheduling.FitSpare(snapshot)))
	at := slices.Index(snapshot.Nodes, node)
	// With no demand to say what is wanted elsewhere, the rooms are just what this node has. The claims decide their price.
	noDemand := &cluster.Snapshot{ResourceClaims: snapshot.ResourceClaims}
	return costs.NewSpareCosts(noDemand, spend.Bill{Nodes: whole.Nodes[at : at+1], Prices: whole.Prices[at : at+1]}, nil)
}

func (r *nodeReport) write(page *output.Page) {
	fate := "stays"
	if code := disruption.Code(r.Verdict.Reason); code == disruption.Disrupting || code == disruption.Terminating {
		fate = "goes"
	}
	page.Heading("%s %s (%s): %s", r.Node, fate, r.Verdict.Reason, r.Verdict.Message)
	instance := r.String()
	if r.PricePerHour > 0 {
		instance += ", or " + words.Monthly(r.PricePerHour) + " a month"
	}
	rows := [][]string{
		{"Instance:", instance},
		{"State:", r.State},
		{"Requested:", fmt.Sprintf("%s of CPU, %s of memory", words.Percent(r.Use.CPU), words.Percent(r.Use.Memory))},
		{"Pods:", cmp.Or(words.Some(r.Pods, 5), "none but daemons")},
	}
	if r.FillOrder != "" {
		rows = append(rows, []string{"Fill order:", r.FillOrder + ", " + fillOrderMeaning(r.FillOrder)},
			[]string{"Fill taints:", strings.Join(r.FillTaints, ", ") + " (PreferNoSchedule)"})
	}
	for _, room := range r.SpareRoom {
		rows = append(rows, []string{"Spare room:", fmt.Sprintf("%s of %s (%s), at %s an hour",
			words.Count(room.HeldPods, "pod"), room.Owner(), room.Amounts(), words.Dollars(room.PricePerHour))})
	}
	if r.BilledPerHour != nil {
		rows = append(rows, []string{"Billed:", words.Dollars(*r.BilledPerHour) + " an hour, with the commitments that cover it"})
	}
	if r.Machine != "" {
		rows = append(rows, []string{"Machine:", fmt.Sprintf("%s, of the %s", r.Machine, withKind(r.Provisioner))})
	}
	if why := r.launchReason(); why != "" {
		rows = append(rows, []string{"Launched:", why})
	}
	if r.SpotRisk != "" {
		rows = append(rows, []string{"Spot risk:", r.SpotRisk})
	}
	if r.Fruitless != "" {
		rows = append(rows, []string{"Fruitless:", r.Fruitless})
	}
	page.Table(rows...)
	page.Notes(r.Assumptions)
}

func fillOrderMeaning(step string) string {
	if step == cluster.Surplus.String() {
		return "since other nodes have room for its pods. It gets new pods last and loses pods first"
	}
	return "so kube-scheduler fills nodes first that are less likely to empty"
}

func (r *nodeReport) launchReason() string {
	var parts []string
	if !r.Created.IsZero() {
		parts = append(parts, "at "+r.Created.Format(time.RFC3339))
	}
	if len(r.Replaces) > 0 {
		parts = append(parts, "to replace "+words.Some(r.Replaces, 3))
	}
	if len(r.LaunchedFor) > 0 {
		parts = append(parts, "for "+words.Some(lo.Map(r.LaunchedFor, func(shape v1alpha1.ShapeCount, _ int) string {
			return words.Count(int(shape.Count), "pod") + " like " + shape.Example
		}), 5))
	}
	if len(r.LaunchedForSpare) > 0 {
		parts = append(parts, "for "+cluster.DescribeSpare(r.LaunchedForSpare))
	}
	if len(r.Replaces)+len(r.LaunchedFor)+len(r.LaunchedForSpare) == 0 && strings.Contains(r.Provisioner, "/") {
		parts = append(parts, "to bring its pool to the desired size")
	}
	return strings.Join(parts, ", ")
}
