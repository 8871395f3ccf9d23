package offerindex

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/binpack"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// ResourceSpace measures pods and offerings as vectors of only the resources that some pods ask for.
type ResourceSpace struct {
	// Resources names the first dimensions, and Drivers the rest, which count attached volumes.
	Resources []corev1.ResourceName
	Drivers   []string

	market *Index
	// rooms holds, for each shelf, its offerings' rooms end to end.
	rooms   map[*nodeTemplate][]int64
	classes map[classKey][]*Class
	layouts map[string]*Partition
}

// unlimited is the room for the volumes of a driver that has no limit.
const unlimited = 1 << 20

// Space returns the space for pods with these requests and volumes.
func (m *Index) Space(requests []catalog.Resources, volumes []*cluster.Volumes) *ResourceSpace {
	var more []corev1.ResourceName
	for _, r := range requests {
		if r.Storage > 0 {
			more = append(more, corev1.ResourceEphemeralStorage)
		}
		for _, amount := range r.Extended {
			if m.extended[amount.Name] {
				more = append(more, amount.Name)
			}
		}
	}
	var drivers []string
	for _, v := range volumes {
		for _, attachment := range v.Attachments {
			drivers = append(drivers, attachment.Driver)
		}
	}
	slices.Sort(more)
	slices.Sort(drivers)
	more, drivers = slices.Compact(more), slices.Compact(drivers)
	id := constraints.CacheKey(nil).Text(drivers...)
	for _, name := range more {
		id = id.Text(string(name))
	}
	if m.spaces[string(id)] == nil {
		m.spaces[string(id)] = &ResourceSpace{
			Resources: append([]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods}, more...),
			Drivers:   drivers,
			market:    m,
			rooms:     map[*nodeTemplate][]int64{},
			classes:   map[classKey][]*Class{},
			layouts:   map[string]*Partition{},
		}
	}
	return m.spaces[string(id)]
}

// Dims returns the length of the space's vectors.
func (s *ResourceSpace) Dims() int { return len(s.Resources) + len(s.Drivers) }

// MissingResource returns an extended resource that is requested, and that no offering has.
func (s *ResourceSpace) MissingResource(requests catalog.Resources) (catalog.Amount, bool) {
	for _, amount := range requests.Extended {
		if !s.market.extended[amount.Name] {
			return amount, true
		}
	}
	return catalog.Amount{}, false
}

// Size returns what a pod takes. volumes may be nil.
func (s *ResourceSpace) Size(requests catalog.Resources, volumes *cluster.Volumes) []int64 {
	size := make([]int64, s.Dims())
	for d, name := range s.Resources {
		size[d] = requests.Get(name)
	}
	if volumes != nil {
		for _, attachment := range volumes.Attachments {
			size[len(s.Resources)+slices.Index(s.Drivers, attachment.Driver)]++
		}
	}
	return size
}

func (s *ResourceSpace) roomIn(rooms []int64, offering int) []int64 {
	dims := s.Dims()
	return rooms[offering*dims : (offering+1)*dims : (offering+1)*dims]
}

// roomsOf returns what each of a shelf's offerings has for pods once its daemons run.
func (s *ResourceSpace) roomsOf(shelf *nodeTemplate) []int64 {
	rooms := s.rooms[shelf]
	if rooms != nil {
		return rooms
	}
	rooms = make([]int64, 0, len(shelf.offerings)*s.Dims())
	for _, offering := range shelf.offerings {
		for _, name := range s.Resources {
			rooms = append(rooms, offering.MaxAllocatable(name))
		}
		for _, driver := range s.Drivers {
			limit, limited := offering.VolumeLimits[driver]
			if !limited {
				limit = unlimited
			}
			rooms = append(rooms, int64(limit))
		}
	}
	s.takeDaemons(shelf, rooms)
	s.capPodSlots(shelf, rooms)
	s.rooms[shelf] = rooms
	return rooms
}

// takeDaemons takes from each offering's room what its daemons need.
func (s *ResourceSpace) takeDaemons(shelf *nodeTemplate, rooms []int64) {
	sizes := map[*cluster.Daemon][]int64{}
	sizeOf := func(daemon *cluster.Daemon) []int64 {
		if sizes[daemon] == nil {
			sizes[daemon] = s.Size(daemon.Shape.Requests, nil)
		}
		return sizes[daemon]
	}
	take := func(offering int, size []int64) {
		room := s.roomIn(rooms, offering)
		for d := range room {
			room[d] = max(room[d]-size[d], -1)
		}
	}
	for at, offerings := range shelf.runs {
		daemon := s.market.daemons[at]
		usual := sizeOf(daemon)
		for i := range offerings.All() {
			if sized := shelf.offerings[i].Sized(daemon); sized != daemon {
				take(i, sizeOf(sized))
			} else {
				take(i, usual)
			}
		}
	}
	for i, offering := range shelf.offerings {
		for _, daemon := range offering.OtherDaemons {
			take(i, sizeOf(daemon))
		}
	}
}

// Fitting returns the offerings of a set that have room for a size.
func (s *ResourceSpace) Fitting(set *Set, size []int64) *Set {
	var racks []*rack
	for _, r := range set.racks {
		fitting, rooms := r.shelf.none(), s.roomsOf(r.shelf)
		for i := range r.offerings.All() {
			if binpack.Fits(size, s.roomIn(rooms, i)) {
				fitting.Add(i)
			}
		}
		racks = append(racks, s.market.rack(r.shelf, fitting))
	}
	return s.market.set(racks)
}

// Largest returns the offering of a set that has the most room in a dimension, and that room.
func (s *ResourceSpace) Largest(set *Set, dim int) (largest *cluster.Offering, most int64) {
	for _, r := range set.racks {
		rooms := s.roomsOf(r.shelf)
		for i := range r.offerings.All() {
			if room := s.roomIn(rooms, i)[dim]; largest == nil || room > most {
				largest, most = r.shelf.offerings[i], room
			}
		}
	}
	return largest, most
}
