package constraints

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/fleetwright/fleetwright/pkg/catalog"
)

// RoomIndex finds the hosts that have room for a request without looking at the others. It is a tree in which
// each branch holds the most free room of each kind that a host below it has.
type RoomIndex struct {
	nodes []*NodeInfo
	// place holds each host's place in hosts plus one, by ID.
	place  []int
	tree   []room
	leaves int
}

// room has CPU, memory, pod slots, and all extended resources together.
type room [4]int64

func roomOf(r catalog.Resources) room {
	extended := int64(0)
	for _, amount := range r.Extended {
		extended = max(extended, amount.Value)
	}
	return room{max(r.MilliCPU, 0), max(r.Memory, 0), max(r.Pods, 0), extended}
}

// NewRoomIndex indexes hosts so that registered ones come first, and among them the fullest.
func NewRoomIndex(nodes []*NodeInfo) *RoomIndex {
	x := &RoomIndex{nodes: nodes, leaves: 1 << bits.Len(uint(len(nodes)))}
	x.tree = make([]room, 2*x.leaves)
	booting := func(h *NodeInfo) int {
		if h.Node.Object == nil {
			return 1
		}
		return 0
	}
	slices.SortFunc(nodes, func(a, b *NodeInfo) int {
		return cmp.Or(booting(a)-booting(b), cmp.Compare(a.Free.MilliCPU, b.Free.MilliCPU), a.ID-b.ID)
	})
	for i, h := range nodes {
		*at(&x.place, h.ID) = i + 1
		x.Update(h)
	}
	return x
}

// Update follows a change to a host.
func (x *RoomIndex) Update(h *NodeInfo) {
	if h.ID >= len(x.place) || x.place[h.ID] == 0 {
		return
	}
	var free room
	if !h.Removed {
		free = roomOf(h.Free)
	}
	for i := x.leaves + x.place[h.ID] - 1; i > 0 && x.tree[i] != free; i /= 2 {
		x.tree[i] = free
		for d, amount := range x.tree[i^1] {
			free[d] = max(free[d], amount)
		}
	}
}

// Next returns the first host, from a place on, that may have room for a request, and the place after it.
func (x *RoomIndex) Next(from int, request catalog.Resources) (*NodeInfo, int) {
	need := roomOf(request)
	need[2] = max(need[2], 1)
	for i := x.leaves + from; from < len(x.nodes); {
		switch free := &x.tree[i]; {
		case need[0] > free[0] || need[1] > free[1] || need[2] > free[2] || need[3] > free[3]:
			// Go on to the next branch to the right, which is none after the last of a level.
			if i++; i&(i-1) == 0 {
				return nil, len(x.nodes)
			}
			i >>= bits.TrailingZeros(uint(i))
		case i < x.leaves:
			i *= 2
		default:
			return x.nodes[i-x.leaves], i - x.leaves + 1
		}
	}
	return nil, len(x.nodes)
}
