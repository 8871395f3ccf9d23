package scheduling

import (
	"slices"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/binpack"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// A purchase is a machine, with the task of each of its pods.
type purchase struct {
	*Machine
	tasks []*podQueue
	// addressed is how many of its pods get an address.
	addressed int
}

// A stock is lots that pack alike, and so are one item to the packer.
type stock struct {
	*lot
	// lots are those that have copies left, and turn is the next to give one.
	lots  []*lot
	turn  int
	count int
	rank  int
}

// mostRanks bounds the priorities that are told apart under a limit. The lowest ones share the last rank.
const mostRanks = 256

// stocksOf merges lots, and returns the stock that each went into.
func stocksOf(lots []*lot, ranked bool) (stocks []*stock, of []int) {
	byID := make(map[string]int, len(lots))
	var id constraints.CacheKey
	for _, l := range lots {
		rank := 0
		if ranked {
			rank = min(l.firstRank(), mostRanks)
		}
		id = l.fingerprint(id[:0].Number(rank))
		at, known := byID[string(id)]
		if !known {
			at, byID[string(id)] = len(stocks), len(stocks)
			stocks = append(stocks, &stock{lot: l, rank: rank})
		}
		stocks[at].lots, stocks[at].count = append(stocks[at].lots, l), stocks[at].count+l.copies
		of = append(of, at)
	}
	return stocks, of
}

func (l *lot) fingerprint(id constraints.CacheKey) constraints.CacheKey {
	id = id.Number(l.offers.ID)
	for _, amount := range l.size {
		id = id.Number(int(amount))
	}
	for _, m := range l.marks {
		id = id.Number(m.Counter).Number(int(m.Adds)).Number(int(m.Cap))
	}
	if l.liked != nil {
		id = id.Text("liked").Number(l.liked.ID)
	}
	if l.oneZone {
		id = id.Text("one zone")
	}
	return id
}

// problemOf states stocks as a problem for the packer.
func (j *problem) problemOf(stocks []*stock, measure offerindex.Objective) (*binpack.Problem, *offerindex.Partition) {
	sets := make([]*offerindex.Set, len(stocks))
	for i, s := range stocks {
		sets[i] = s.offers
	}
	layout := j.space.Partition(sets, measure)
	problem := layout.Problem()
	problem.Limits, problem.Items = j.index.Remaining(), make([]binpack.Item, len(stocks))
	for i, s := range stocks {
		problem.Items[i] = binpack.Item{Size: s.size, Count: s.count, Classes: layout.ClassesOf[s.offers], Counters: s.marks, Rank: s.rank}
	}
	return problem, layout
}

// buy packs the lots, and gives each machine its pods. It is not valid if it would buy a type for riders alone.
func (a *attempt) buy() (bought []purchase, valid bool) {
	a.lots = slices.DeleteFunc(a.lots, func(l *lot) bool { return l.copies == 0 })
	if len(a.lots) == 0 {
		return nil, true
	}
	dropIdleMarks(a.lots, len(a.counters))
	a.capSizes()
	stocks, _ := stocksOf(a.lots, len(a.index.Limits) > 0 || a.index.ShortOfAddresses())
	problem, layout := a.problemOf(stocks, offerindex.ByCost)
	effort := binpack.Quick
	if a.options.Thorough {
		effort = binpack.Thorough
	}
	bins := binpack.Solve(problem, effort)
	orders := make([]offerindex.PackedBin, len(bins))
	for i, bin := range bins {
		orders[i] = orderOf(bin, stocks, layout)
		if a.index.ShortOfAddresses() {
			orders[i].Rank = firstRankIn(bin, stocks)
		}
		orders[i].OneZone = orders[i].OneZone || a.zonedDaemons
		if a.riders && !orders[i].Restrict(a.opened(bin, stocks)) {
			return nil, false
		}
	}
	till := a.space.NewLaunchBuilder(orders, a.shunned(), a.nodesIn)
	for i, launches := range till.Launches() {
		for _, launch := range launches {
			bought = append(bought, load(launch, bins[i], stocks))
			a.doubtful = a.doubtful || launch.Avoided
		}
	}
	a.budgetsLeft = till.Remaining
	bought = a.sizeDisks(a.shedUnaddressed(bought))
	// Pods that the budgets left out may have been what made room in a rule for others.
	a.doubtful = a.doubtful || slices.ContainsFunc(a.lots, func(l *lot) bool {
		return l.copies > 0 && slices.ContainsFunc(l.members, func(m member) bool { return len(m.task.counted) > 0 })
	})
	return bought, true
}

func firstRankIn(bin binpack.Bin, stocks []*stock) int {
	rank := mostRanks
	for _, share := range bin.Contents {
		rank = min(rank, stocks[share.Item].rank)
	}
	return rank
}

func orderOf(bin binpack.Bin, stocks []*stock, layout *offerindex.Partition) offerindex.PackedBin {
	first := stocks[bin.Contents[0].Item]
	order := offerindex.PackedBin{Class: layout.Classes[bin.Class], Type: bin.Type, Copies: bin.Copies, Load: make([]int64, len(first.size)), Allowed: first.offers}
	for _, share := range bin.Contents {
		s := stocks[share.Item]
		order.Allowed, order.OneZone = order.Allowed.And(s.offers), order.OneZone || s.oneZone
		for d, amount := range s.size {
			order.Load[d] += amount * int64(share.Count)
		}
		if s.liked != nil {
			order.Preferred = append(order.Preferred, s.liked)
		}
	}
	return order
}

func load(launch offerindex.Launch, bin binpack.Bin, stocks []*stock) purchase {
	pods := 0
	for _, share := range bin.Contents {
		pods += share.Count
	}
	p := purchase{tasks: make([]*podQueue, 0, pods), addressed: launch.AddressedPods, Machine: &Machine{
		Source: launch.Source, Offering: launch.Offering, Candidates: launch.Candidates, CustomLabels: launch.CustomLabels,
		Subnet: launch.Subnet, Daemons: launch.Daemons, Pods: make([]*cluster.Pod, 0, pods),
	}}
	for _, share := range bin.Contents {
		for range share.Count {
			for _, m := range stocks[share.Item].draw().members {
				p.Pods, p.tasks, m.task.pods = append(p.Pods, m.task.pods[0]), append(p.tasks, m.task), m.task.pods[1:]
				if m.cell != nil {
					m.cell.packed = true
				}
			}
		}
	}
	return p
}

// draw takes a copy from each lot in turn, which spreads each workload over the machines at no cost.
func (s *stock) draw() *lot {
	s.turn %= len(s.lots)
	l := s.lots[s.turn]
	if l.copies--; l.copies == 0 {
		last := len(s.lots) - 1
		s.lots[s.turn], s.lots = s.lots[last], s.lots[:last]
	} else {
		s.turn++
	}
	return l
}
