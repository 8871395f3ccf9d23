package plan

import (
	"bufio"
	"cmp"
	_ "embed" // For the page's template and style.
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cli/internal/costs"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/internal/words"
)

var (
	//go:embed page.html
	pageTemplate string
	//go:embed page.css
	pageStyle string
)

const (
	// colours is how many namespaces get one of their own, as in page.css. The rest share the next.
	colours = 8
	// spareColour comes after that of idle room.
	spareColour = colours + 2
	// maxUngrouped is how many nodes are drawn side by side. More are folded away by instance type.
	maxUngrouped = 48
	// maxPodByPod is how many nodes are drawn pod by pod. Past it, a namespace's pods on a node are one block.
	maxPodByPod = 500
)

// page is what page.html shows. It has no script, and loads nothing.
type page struct {
	*report
	Style template.CSS
	// Bills has the cluster now, if there is one, and then the cluster afterwards.
	Bills    []billView
	Splits   []splitView
	Refusals []refusal
}

type billView struct {
	Name  string
	Nodes nodeViews
	*costs.Breakdown
	// Width and FloorWidth are its price and its floor, as percentages of the highest.
	Width, FloorWidth float64
	Groups            []group
}

// group is nodes that are folded away together. It has no title when it is the only one.
type group struct {
	Title string
	Nodes nodeViews
	Cards []card
}

type card struct {
	nodeView
	Bars      []bar
	Pods      int
	Workloads string
}

type bar struct {
	Name   string
	Use    float64
	Idle   string
	Blocks []block
}

type block struct {
	Title  string
	Colour int
	Width  string
}

func writeHTML(out io.Writer, s solution, r *report) error {
	p := page{report: r, Style: template.CSS(pageStyle), Refusals: refusals(s.result.Unschedulable)}
	if r.Comparison != nil {
		p.Bills = append(p.Bills, billView{Name: "Now", Nodes: s.now(), Breakdown: r.Spend.Now})
	}
	p.Bills = append(p.Bills, billView{Name: "With Fleetwright", Nodes: s.after(), Breakdown: r.Spend.After})
	var palette map[string]int
	p.Splits, palette = r.Spend.views()
	highest := lo.Max(lo.Map(p.Bills, func(b billView, _ int) float64 { return max(b.PricePerHour, b.FloorPerHour) }))
	for i, b := range p.Bills {
		p.Bills[i].Width, p.Bills[i].FloorWidth = 100*words.Share(b.PricePerHour, highest), 100*words.Share(b.FloorPerHour, highest)
		p.Bills[i].Groups = groupCards(b.Nodes, palette)
	}
	parsed := template.Must(template.New("").Funcs(template.FuncMap{
		"dollars": words.Dollars, "monthly": words.Monthly, "percent": words.Percent,
		"count": words.Count, "some": words.Some, "groupKeptNodes": groupKeptNodes, "lower": strings.ToLower,
		"reverse": func(bills []billView) []billView {
			bills = slices.Clone(bills)
			slices.Reverse(bills)
			return bills
		},
	}).Parse(pageTemplate))
	buffered := bufio.NewWriter(out)
	return cmp.Or(parsed.Execute(buffered, p), buffered.Flush())
}

func groupCards(nodes nodeViews, palette map[string]int) []group {
	groups := lo.Map(nodes.byKind(), func(kind nodeViews, _ int) group {
		parts := []string{cmp.Or(kind[0].InstanceType, "unknown type"), kind[0].Capacity(), kind[0].Provisioner}
		title := strings.Join(lo.Compact(parts), " · ")
		cards := lo.Map(kind, func(view nodeView, _ int) card { return newCard(view, palette, len(nodes) <= maxPodByPod) })
		return group{title, kind, cards}
	})
	if len(nodes) <= maxUngrouped {
		return []group{{Nodes: nodes, Cards: lo.FlatMap(groups, func(g group, _ int) []card { return g.Cards })}}
	}
	return groups
}

// barResources are the resources that get a bar, on nodes that have them.
var barResources = []struct {
	name  corev1.ResourceName
	label string
	unit  float64
	idle  string
}{
	{corev1.ResourceCPU, "CPU", 1000, "%.1f"},
	{corev1.ResourceMemory, "Mem", 1 << 30, "%.1f GiB"},
	{catalog.ResourceNVIDIAGPU, "GPU", 1, "%.0f"},
}

func newCard(view nodeView, palette map[string]int, podByPod bool) card {
	c := card{nodeView: view, Pods: len(view.pods), Workloads: strings.Join(append(workloads(view.pods), workloads(view.spare)...), ", ")}
	colourOf := func(pod *cluster.Pod) int {
		if pod.Spare != nil {
			return spareColour
		}
		return lo.ValueOr(palette, pod.Namespace, colours)
	}
	pods := slices.Concat(view.pods, view.spare)
	slices.SortStableFunc(pods, func(a, b *cluster.Pod) int { return cmp.Compare(colourOf(a), colourOf(b)) })
	runs := lo.Chunk(pods, 1)
	if !podByPod {
		runs = lo.PartitionBy(pods, colourOf)
	}
	for _, resource := range barResources {
		room, used := view.allocatable.Get(resource.name), view.requested.Get(resource.name)
		if room == 0 {
			continue
		}
		spare := lo.SumBy(view.spare, func(pod *cluster.Pod) int64 { return pod.Shape.Requests.Get(resource.name) })
		idle := float64(max(room-used-spare, 0)) / resource.unit
		drawing := bar{Name: resource.label, Use: words.Share(used, room), Idle: fmt.Sprintf(resource.idle, idle)}
		for _, run := range runs {
			if size := lo.SumBy(run, func(pod *cluster.Pod) int64 { return pod.Shape.Requests.Get(resource.name) }); size > 0 {
				next := block{Colour: colourOf(run[0]), Width: fmt.Sprintf("%.2f", 100*words.Share(size, room))}
				if podByPod {
					next.Title = titleOf(run[0])
				}
				drawing.Blocks = append(drawing.Blocks, next)
			}
		}
		c.Bars = append(c.Bars, drawing)
	}
	return c
}

func titleOf(pod *cluster.Pod) string {
	if pod.Spare != nil {
		return "Kept for " + pod.Spare.Owner.String()
	}
	return pod.Key()
}
