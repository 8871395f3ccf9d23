package scheduling

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/binpack"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/lp"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// FluidPrice returns the price of the cheapest fractions of offerings that hold the CPU, memory and accelerators of some pods, after
// each node's daemons. Of the pods' rules only the need for Windows counts. Pods that are too large for every offering are left out.
// What the ledger's commitments have left covers usage for nothing.
func FluidPrice(snapshot *cluster.Snapshot, pods []*cluster.Pod, ledger *cluster.Ledger) float64 {
	if !slices.ContainsFunc(snapshot.NodeSources, (*cluster.NodeSource).IsWindows) {
		return fluidPrice(snapshot, pods, ledger)
	}
	// Pods that can run only on Windows must pay for it, and no commitment covers them.
	onWindows, others := lo.FilterReject(pods, func(pod *cluster.Pod, _ int) bool {
		return pod.Shape.OS == corev1.Windows || pod.Shape.Requests.Get(catalog.ResourceWindowsAddress) > 0
	})
	windows := *snapshot
	windows.NodeSources = lo.Filter(snapshot.NodeSources, func(source *cluster.NodeSource, _ int) bool { return source.IsWindows() })
	return fluidPrice(snapshot, others, ledger) + fluidPrice(&windows, onWindows, &cluster.Ledger{})
}

func fluidPrice(snapshot *cluster.Snapshot, pods []*cluster.Pod, ledger *cluster.Ledger) float64 {
	rooms, demand := fluidDemand(snapshot, pods)
	dims := lo.Filter(lo.Range(len(demand)), func(dim, _ int) bool { return demand[dim] > 0 })
	if len(dims) == 0 {
		return 0
	}
	// Each resource and each commitment has a row, which is scaled to a demand of 1.
	var f fluidProgram
	f.Reset(slices.Repeat([]float64{1}, len(dims)+len(ledger.Commitments())))
	columns := make([][]lp.Entry, len(rooms))
	for i, room := range rooms {
		for row, dim := range dims {
			if room.Capacity[dim] > 0 {
				columns[i] = append(columns[i], lp.Entry{Row: row, Value: float64(room.Capacity[dim]) / demand[dim]})
			}
		}
		f.add(room.Offering.Price, columns[i])
	}
	var refund float64
	for i, commitment := range ledger.Commitments() {
		refund += f.addCommitment(len(dims)+i, commitment, ledger.Unused(i), rooms, columns)
	}
	f.Solve()
	price := -refund
	for i, amount := range f.Amounts() {
		price += amount * f.prices[i]
	}
	return max(price, 0)
}

type fluidProgram struct {
	lp.Covering
	prices []float64
}

func (f *fluidProgram) add(price float64, entries []lp.Entry) {
	// The solver needs costs above 0.
	const free = 1e-9
	f.Add(max(price, free), entries)
	f.prices = append(f.prices, price)
}

// addCommitment states a limit in the only form that the solver takes, as a demand. The whole quantity must be bought, as covered
// usage or else unused, at a rate that is no bargain for any further usage. It returns what that costs, which is to be refunded.
func (f *fluidProgram) addCommitment(
	row int, c *cluster.Commitment, quantity float64, rooms []offerindex.OfferingCapacity, columns [][]lp.Entry,
) float64 {
	if quantity == 0 {
		return 0
	}
	var rate float64
	draws := make([]float64, len(rooms))
	for i, room := range rooms {
		if o := room.Offering; o.CapacityType != v1alpha1.Spot {
			if draws[i] = c.Draw(o.Type, o.Zone); draws[i] > 0 {
				rate = max(rate, o.Price/draws[i])
			}
		}
	}
	var entries []lp.Entry
	for i, draw := range draws {
		if draw > 0 {
			entries = append(entries[:0], columns[i]...)
			entries = append(entries, lp.Entry{Row: row, Value: draw / quantity})
			f.add(rate*draw, entries)
		}
	}
	f.add(rate*quantity, []lp.Entry{{Row: row, Value: 1}})
	return rate * quantity
}

// fluidDemand returns the offerings' room and the pods' total requests, in the same dimensions.
func fluidDemand(snapshot *cluster.Snapshot, pods []*cluster.Pod) (rooms []offerindex.OfferingCapacity, demand []float64) {
	counts := map[*cluster.Needs]int{}
	var distinct []*cluster.Needs
	index := offerindex.New(snapshot)
	var claimed []*offerindex.DeviceDemand
	for _, pod := range pods {
		if counts[pod.Shape.Needs]++; counts[pod.Shape.Needs] == 1 {
			distinct = append(distinct, pod.Shape.Needs)
			claimed = append(claimed, templatedDemand(index, snapshot.ResourceClaims.NeedsOfShape(pod.Shape)))
		}
	}
	requests := lo.Map(distinct, func(needs *cluster.Needs, _ int) catalog.Resources { return fluidRequests(needs.Requests) })
	space := index.Space(requests, nil).WithDevices(claimed)
	// A fraction of a GPU would pass for a whole one, and make the floor far lower than any plan.
	rooms = slices.DeleteFunc(space.OfferingCapacities(), func(room offerindex.OfferingCapacity) bool {
		return room.Offering.OnlyByName && room.Offering.Type.HasFractionalGPU()
	})
	demand = make([]float64, space.Dims())
	for i, needs := range distinct {
		size := space.Size(requests[i], nil)
		space.AddDevices(size, claimed[i], 1)
		holds := func(room offerindex.OfferingCapacity) bool { return binpack.Fits(size, room.Capacity) }
		if _, missing := space.MissingResource(requests[i]); missing || !slices.ContainsFunc(rooms, holds) {
			continue
		}
		for dim, amount := range size {
			demand[dim] += float64(amount) * float64(counts[needs])
		}
	}
	return rooms, demand
}

// templatedDemand leaves out named claims, which any number of pods may share. needs may be nil.
func templatedDemand(index *offerindex.Index, needs *cluster.DeviceNeeds) *offerindex.DeviceDemand {
	if needs == nil {
		return &offerindex.DeviceDemand{}
	}
	own, _ := needs.Split(func(claim cluster.PodClaim) bool { return !claim.Ref.Template })
	return index.DeviceDemand(own)
}

var fluidAccelerators = []corev1.ResourceName{
	catalog.ResourceNVIDIAGPU, catalog.ResourceAMDGPU, catalog.ResourceGaudi, catalog.ResourceNeuron, catalog.ResourceNeuronCore,
}

func fluidRequests(requests catalog.Resources) catalog.Resources {
	return catalog.Resources{
		MilliCPU: requests.MilliCPU, Memory: requests.Memory,
		Extended: lo.Filter(requests.Extended, func(a catalog.Amount, _ int) bool { return slices.Contains(fluidAccelerators, a.Name) }),
	}
}
