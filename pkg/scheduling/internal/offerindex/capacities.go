package offerindex

import (
	"slices"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// OfferingCapacity is what an offering has left for pods once its daemons run.
type OfferingCapacity struct {
	Offering *cluster.Offering
	Capacity []int64
}

// OfferingCapacities returns the room of every offering that its daemons fit on, whether or not it can be launched at present.
func (s *ResourceSpace) OfferingCapacities() []OfferingCapacity {
	var rooms []OfferingCapacity
	for _, t := range s.index.templates {
		capacities := s.capacitiesOf(t)
		for i, offering := range t.offerings {
			if capacity := capacities.of(i); slices.Min(capacity) >= 0 {
				rooms = append(rooms, OfferingCapacity{offering, capacity})
			}
		}
	}
	return rooms
}
