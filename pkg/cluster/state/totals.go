package state

import (
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state/internal/collections"
)

// totals is what the Machines take of limits and reservations.
type totals struct {
	all      cluster.Usage
	bySource map[string]cluster.Usage
	reserved map[string]int
}

// count adds a node, or with negative amounts takes it away. Only Machines count.
func (t *totals) count(node *cluster.Node, nodes int, capacity catalog.Resources) {
	if node == nil || node.Machine == nil {
		return
	}
	plus := func(used cluster.Usage) cluster.Usage {
		return cluster.Usage{Nodes: used.Nodes + int64(nodes), Capacity: used.Capacity.Add(capacity)}
	}
	t.all, t.bySource[node.Source] = plus(t.all), plus(t.bySource[node.Source])
	if t.bySource[node.Source].Nodes == 0 {
		delete(t.bySource, node.Source)
	}
	collections.AddCount(t.reserved, node.Machine.Spec.CapacityReservation, nodes)
}

// reservationSlots returns the free slots of each reservation. Where Provisioners disagree one is out of date, so the
// lowest wins.
func (s *Cache) reservationSlots() map[string]int {
	room := map[string]int{}
	for _, src := range s.sources {
		for _, reservation := range src.provisioner.Status.CapacityReservations {
			free := max(0, int(reservation.Slots)-s.nodes.totals.reserved[reservation.ID])
			if least, seen := room[reservation.ID]; !seen || free < least {
				room[reservation.ID] = free
			}
		}
	}
	return room
}
