package headroom

import (
	"cmp"
	"math"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

const (
	// maxGroups get pieces of their own. The room of any others is added to the largest group's.
	maxGroups = 8
	// enoughPieces lets the room be in several zones. With fewer, a smaller size is tried.
	enoughPieces = 3
	// leastPieces is the least that is rounded up to one piece, so that rounding at most doubles the room.
	leastPieces = 0.5
	// smallPod, in vCPUs, is so cheap that it gets a piece however little room is wanted.
	smallPod = 2
	// A large pod is over largeFactor times the size of a piece for the median pod.
	largeFactor = 4
	// minPart is the least share of a group's requests for which large pieces are kept.
	minPart = 0.4
	// slack keeps an error of rounding from adding a piece.
	slack = 1e-6
)

var (
	// The largest piece fits the first of these shares of the group's pods that leaves enough pieces.
	usualShares = []float64{0.99, 0.9, 0.75, 0.5}
	lastShares  = []float64{0.5, 0.25, 0}
	// defaultSizes stand in for pods where there are none, or only some that are far larger than the room.
	defaultSizes = []catalog.Resources{
		{MilliCPU: 2000, Memory: 4 << 30}, {MilliCPU: 1000, Memory: 2 << 30}, {MilliCPU: 250, Memory: 256 << 20},
	}
)

// sizing is one group's room, in pieces of one size.
type sizing struct {
	*group
	piece catalog.Resources
	// pieces is not rounded.
	pieces float64
	// large is true when the group has smaller pieces too.
	large bool
}

// sizeAll divides the amount into pieces. The largest group that needs no extended resource takes on all room that is too
// little for its own group's pods.
func (k *Keeper) sizeAll(groups []*group, amount Amount) (all []sizing) {
	largest, found := lo.Find(groups, func(g *group) bool { return !g.hasExtended() })
	if !found {
		largest = newGroup(rulesOf(&cluster.Shape{Needs: &cluster.Needs{}}, nil))
	}
	unclaimed := amountsOf(amount.Resources)
	for _, g := range groups {
		if g == largest {
			continue
		}
		if s, sized := k.sizeForPods(g, amount); sized && len(all) < maxGroups-1 {
			all = append(all, s)
			unclaimed.add(g.want, -1)
		} else if !g.hasExtended() {
			largest.want.add(g.want, 1)
		}
	}
	for name, left := range unclaimed {
		switch {
		case left < 1-slack:
		case slices.Contains(standard, name):
			largest.want[name] = max(largest.want[name], left)
		default:
			g := newGroup(rules{namespace: largest.rules.namespace, needs: cluster.Needs{Requests: catalog.Resources{}.With(name, 1)}})
			g.key += "unclaimed"
			g.want[name] = left
			all = append(all, g.inPieces(g.rules.needs.Requests, amount))
		}
	}
	if s, sized := k.sizeLargest(largest, amount); sized {
		all = append(all, s)
	}
	return lo.FlatMap(all, func(s sizing, _ int) []sizing { return s.bySize(amount) })
}

// bySize turns the largest pieces into ones for the median pod, but for the share that stands for far larger pods. Each small
// pod that arrives spoils a whole large piece, and the scraps beside it count for nothing, so large pieces are expensive.
func (s sizing) bySize(amount Amount) []sizing {
	whole := s.requested.inVCPUs()
	if whole == 0 || len(s.want) == 0 || s.hasExtended() {
		return []sizing{s}
	}
	small := s.inPieces(s.sizeFitting(0.5), amount)
	if small.pieces <= s.pieces {
		return []sizing{s}
	}
	farLarger := largeFactor * amountsOf(small.piece).inVCPUs()
	part := lo.SumBy(s.pods, func(pod podSize) float64 {
		if size := amountsOf(pod.requests).inVCPUs(); size > farLarger {
			return float64(pod.count) * size / whole
		}
		return 0
	})
	count := math.Round(part * s.pieces)
	if count == 0 || part < minPart || small.pieces < 2*s.pieces {
		return []sizing{small}
	}
	small.pieces *= max(1-count/s.pieces, 0)
	s.pieces, s.large = count, true
	return []sizing{s, small}
}

func (k *Keeper) sizeForPods(g *group, amount Amount) (sizing, bool) {
	if len(g.pods) == 0 {
		return sizing{}, false
	}
	if s, sized := k.firstSize(g, g.sizesFitting(usualShares), enoughPieces, amount); sized {
		return s, true
	}
	return k.firstSize(g, g.sizesFitting(lastShares), leastPieces, amount)
}

func (k *Keeper) sizeLargest(g *group, amount Amount) (sizing, bool) {
	if s, sized := k.sizeForPods(g, amount); sized {
		return s, true
	}
	if len(g.pods) > 0 {
		if median := g.sizeFitting(0.5); cluster.InVCPUs(median.MilliCPU, median.Memory) <= smallPod {
			s := g.inPieces(median, amount)
			return s, s.pieces > 0
		}
	}
	if s, sized := k.firstSize(g, defaultSizes, enoughPieces, amount); sized {
		return s, true
	}
	s := g.inPieces(lo.LastOrEmpty(defaultSizes), amount)
	return s, s.pieces > 0
}

// firstSize returns the first size that gives some number of pieces, which a node of the Provisioner could hold.
func (k *Keeper) firstSize(g *group, sizes []catalog.Resources, least float64, amount Amount) (sizing, bool) {
	for _, size := range sizes {
		if s := g.inPieces(size, amount); s.pieces >= least-slack && len(k.offers.zones(g.rules, s.piece)) > 0 {
			return s, true
		}
	}
	return sizing{}, false
}

func (g *group) sizesFitting(shares []float64) []catalog.Resources {
	return lo.Map(shares, func(share float64, _ int) catalog.Resources { return g.sizeFitting(share) })
}

// sizeFitting returns, for each resource, the request that a share of the pods stay within. No single pod decides it, unless it
// is the only one.
func (g *group) sizeFitting(share float64) catalog.Resources {
	size, count := g.rules.needs.Requests, g.count()
	rank := max(min(int(math.Ceil(share*float64(count))), count-1), 1)
	for _, name := range standard {
		slices.SortFunc(g.pods, func(a, b podSize) int { return cmp.Compare(a.requests.Get(name), b.requests.Get(name)) })
		seen := 0
		for _, pod := range g.pods {
			if seen += pod.count; seen >= rank {
				size = size.With(name, pod.requests.Get(name))
				break
			}
		}
	}
	return size
}

// inPieces divides the wanted room into as many equal pieces as still fit a pod of some size. So each resource adds up to what is
// wanted of it, whatever the pod's own proportions.
func (g *group) inPieces(size catalog.Resources, amount Amount) sizing {
	s := sizing{group: g, piece: size}
	if len(g.want) == 0 {
		s.pieces = amount.Share * float64(g.count()) // Pods that request nothing still need a place among a node's pods.
		return s
	}
	s.pieces = g.timesWanted(size)
	if math.IsInf(s.pieces, 1) {
		s.piece = size.Max(lo.LastOrEmpty(defaultSizes))
		s.pieces = g.timesWanted(s.piece.With(corev1.ResourceEphemeralStorage, 10<<30))
	}
	s.pieces = min(s.pieces, cluster.MaxSparePods)
	for name, want := range g.want {
		s.piece = s.piece.With(name, max(s.piece.Get(name), int64(math.Ceil(want/s.pieces*(1-1e-12)))))
	}
	return s
}

// timesWanted is how often a size fits into the wanted room, by the resources that both have.
func (g *group) timesWanted(size catalog.Resources) float64 {
	times := math.Inf(1)
	for name, want := range g.want {
		times = min(times, want/float64(size.Get(name)))
	}
	return times
}
