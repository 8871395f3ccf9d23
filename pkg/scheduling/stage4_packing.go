package scheduling

import (
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/binpack"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// Stage 4 hands the bundles to the packer, and turns its bins into nodes to launch.

// packing is the output of stage 4.
type packing struct {
	nodes []newNode
	// limitsLeft is what the nodes leave of each limit.
	limitsLeft []int64
	// needsValidation is true when a pod that stage 3 counted on was left out, or a node opens a domain that it did not count on.
	needsValidation bool
	// coveredMarkup is what filling commitments has added to the nodes' prices, which the commitments pay.
	coveredMarkup float64
}

// A newNode is a machine to launch, with the queue that each of its pods came from.
type newNode struct {
	machine *Machine
	queues  []*podQueue
	// addresses is how many pods its subnet has IP addresses for.
	addresses int
}

// pack returns false if backfill would launch an accelerator type for pods that do not need one.
func pack(p *problem, d demand, params attemptParams) (packing, bool) {
	if len(d.bundles) == 0 {
		return packing{limitsLeft: p.index.Remaining()}, true
	}
	dropSlackCounters(d.bundles, d.counters)
	bundles := capNodeSizes(p, d.bundles)
	items, _ := mergeBundles(bundles, len(p.index.Limits) > 0 || p.index.ShortOfAddresses())
	bins, partition := solvePacking(p, items)
	plainPrice := priceOfBins(bins, partition.Classes)
	bins, classes, covered := useCommitments(p, items, bins, partition.Classes)

	packedBins := make([]offerindex.PackedBin, len(bins))
	for i, bin := range bins {
		packedBins[i] = describeBin(bin, items, classes)
		if covered[i] != nil {
			packedBins[i].Cover(covered[i])
		}
		if p.index.ShortOfAddresses() {
			packedBins[i].Rank = highestRankIn(bin, items)
		}
		packedBins[i].OneZone = packedBins[i].OneZone || d.oneZone
		if params.backfill {
			justified := packedBins[i].Restrict(justifiedOfferings(p, bin, items))
			if !justified {
				return packing{}, false
			}
		}
	}

	if params.forGrowth {
		enlargeWithoutImmovable(p, packedBins, bins, items)
	}

	var nodes []newNode
	opensDomain := false
	builder := p.space.NewLaunchBuilder(packedBins, d.avoided, p.nodesIn)
	for i, launches := range builder.Launches() {
		for _, launch := range launches {
			nodes = append(nodes, fillNode(p.machineFor(launch), launch.AddressedPods, bins[i], items))
			opensDomain = opensDomain || launch.Avoided
		}
	}
	nodes, trimmed := trimNodes(p, nodes, builder.Remaining)
	needsValidation := opensDomain || trimmed || slices.ContainsFunc(bundles, leavesOutCountedPods)
	return packing{
		nodes: nodes, limitsLeft: builder.Remaining, needsValidation: needsValidation,
		coveredMarkup: priceOfBins(bins, classes) - plainPrice,
	}, true
}

// enlargeWithoutImmovable leaves out the bins of immovable pods, which would keep the room after a growing number of Jobs had ended.
func enlargeWithoutImmovable(p *problem, packed []offerindex.PackedBin, bins []binpack.Bin, items []*packItem) {
	isImmovable := func(content binpack.ItemCount) bool {
		return slices.ContainsFunc(items[content.Item].like.members, func(m member) bool { return m.queue.group.kind.immovable })
	}
	growing := lo.Reject(lo.Range(len(bins)), func(i, _ int) bool { return slices.ContainsFunc(bins[i].Contents, isImmovable) })
	larger := lo.Map(growing, func(i, _ int) offerindex.PackedBin { return packed[i] })
	enlarge(p, larger)
	for at, i := range growing {
		packed[i] = larger[at]
	}
}

func priceOfBins(bins []binpack.Bin, classes []*offerindex.Class) float64 {
	return lo.SumBy(bins, func(bin binpack.Bin) float64 {
		return classes[bin.Class].Offering(bin.Type).Price * float64(bin.Copies)
	})
}

// leavesOutCountedPods reports whether limits have kept out pods that may have been what made room in a rule for others.
func leavesOutCountedPods(b *podBundle) bool {
	return b.copies > 0 && slices.ContainsFunc(b.members, func(m member) bool { return len(m.queue.countedBy) > 0 })
}

// A packItem is bundles that pack alike, and so are one item to the packer.
type packItem struct {
	// like is the first bundle, which stands for all.
	like  *podBundle
	count int
	rank  int
	// bundles are those that have copies left, and next is the one to give the next copy.
	bundles []*podBundle
	next    int
}

// maxRanks bounds the priorities that are told apart under a limit. The lowest ones share the last rank.
const maxRanks = 256

// mergeBundles returns the items for some bundles, and the index of the item that each bundle went into.
func mergeBundles(bundles []*podBundle, byRank bool) (items []*packItem, itemOf []int) {
	byKey := make(map[string]int, len(bundles))
	var key constraints.CacheKey
	for _, b := range bundles {
		rank := 0
		if byRank {
			rank = min(b.highestRank(), maxRanks)
		}
		key = b.appendKey(key[:0].Number(rank))
		i, known := byKey[string(key)]
		if !known {
			i = len(items)
			byKey[string(key)] = i
			items = append(items, &packItem{like: b, rank: rank})
		}
		items[i].bundles = append(items[i].bundles, b)
		items[i].count += b.copies
		itemOf = append(itemOf, i)
	}
	return items, itemOf
}

func (b *podBundle) appendKey(key constraints.CacheKey) constraints.CacheKey {
	key = key.Number(b.offers.ID)
	for _, amount := range b.size {
		key = key.Number(int(amount))
	}
	for _, r := range b.counters {
		key = key.Number(r.Counter).Number(int(r.Adds)).Number(int(r.Cap))
	}
	if b.preferred != nil {
		key = key.Text("preferred").Number(b.preferred.ID)
	}
	if b.oneZone {
		key = key.Text("one zone")
	}
	return key
}

// highestRank is the rank of the bundle's most important pod.
func (b *podBundle) highestRank() int {
	return slices.MinFunc(b.members, func(x, y member) int { return x.queue.group.rank - y.queue.group.rank }).queue.group.rank
}

// takeCopy takes from each bundle in turn, which spreads each workload over the nodes at no cost.
func (item *packItem) takeCopy() *podBundle {
	item.next %= len(item.bundles)
	b := item.bundles[item.next]
	b.copies--
	if b.copies > 0 {
		item.next++
		return b
	}
	last := len(item.bundles) - 1
	item.bundles[item.next] = item.bundles[last]
	item.bundles = item.bundles[:last]
	return b
}

// packingProblem states some items in the packer's terms.
func packingProblem(p *problem, items []*packItem, objective offerindex.Objective) (*binpack.Problem, *offerindex.Partition) {
	sets := lo.Map(items, func(item *packItem, _ int) *offerindex.Set { return item.like.offers })
	partition := p.space.Partition(sets, objective)
	stated := partition.Problem()
	stated.Limits = p.index.Remaining()
	stated.Items = lo.Map(items, func(item *packItem, _ int) binpack.Item { return item.stated(partition.ClassesOf[item.like.offers]) })
	return stated, partition
}

func (item *packItem) stated(classes []int) binpack.Item {
	return binpack.Item{Size: item.like.size, Count: item.count, Classes: classes, Counters: item.like.counters, Rank: item.rank}
}

func solvePacking(p *problem, items []*packItem) ([]binpack.Bin, *offerindex.Partition) {
	effort := binpack.Quick
	if p.options.Thorough {
		effort = binpack.Thorough
	}
	stated, partition := packingProblem(p, items, offerindex.ByCost)
	return binpack.Solve(stated, effort), partition
}

func highestRankIn(bin binpack.Bin, items []*packItem) int {
	rank := maxRanks
	for _, content := range bin.Contents {
		rank = min(rank, items[content.Item].rank)
	}
	return rank
}

// describeBin says what the contents of a bin need from the node that is launched for them.
func describeBin(bin binpack.Bin, items []*packItem, classes []*offerindex.Class) offerindex.PackedBin {
	first := items[bin.Contents[0].Item].like
	packed := offerindex.PackedBin{
		Class: classes[bin.Class], Type: bin.Type, Copies: bin.Copies,
		Load: make([]int64, len(first.size)), Allowed: first.offers,
	}
	for _, content := range bin.Contents {
		b := items[content.Item].like
		packed.Allowed = packed.Allowed.And(b.offers)
		packed.OneZone = packed.OneZone || b.oneZone
		binpack.AddTo(packed.Load, b.size, content.Count)
		if b.preferred != nil {
			packed.Preferred = append(packed.Preferred, b.preferred)
		}
	}
	return packed
}

// fillNode takes the pods for one copy of a bin from their queues.
func fillNode(machine *Machine, addresses int, bin binpack.Bin, items []*packItem) newNode {
	pods := lo.SumBy(bin.Contents, func(content binpack.ItemCount) int { return content.Count })
	machine.Pods = make([]*cluster.Pod, 0, pods)
	queues := make([]*podQueue, 0, pods)
	for _, content := range bin.Contents {
		for range content.Count {
			for _, m := range items[content.Item].takeCopy().members {
				machine.Pods = append(machine.Pods, m.queue.pop())
				queues = append(queues, m.queue)
				if m.domain != nil {
					m.domain.hasNewNode = true
				}
			}
		}
	}
	return newNode{machine: machine, queues: queues, addresses: addresses}
}

// machineFor returns a launch's machine, with no pods yet.
func (p *problem) machineFor(launch offerindex.Launch) *Machine {
	return &Machine{
		Source: launch.Source, Offering: launch.Offering, Candidates: launch.Candidates, CustomLabels: launch.CustomLabels,
		Subnet: launch.Subnet, Daemons: launch.Daemons, claims: p.snapshot.ResourceClaims,
	}
}
