// Package offerindex indexes what Suppliers sell, so that a pod's rules become a set of offerings, and sets become
// the classes of bins that a packer takes. All that it derives is kept for the next question.
package offerindex

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// Index is what a snapshot's Suppliers sell. It is not safe for concurrent use.
type Index struct {
	// Limits are the limits, reservations and quotas that purchases use up.
	Limits []Limit
	// quotas are the indexes of those that are quotas.
	quotas []int
	// Addresses is what the subnets have left.
	Addresses cluster.FreeAddresses

	snapshot *cluster.Snapshot
	daemons  []*cluster.Daemon
	sellers  []*seller
	shelves  []*nodeTemplate
	// extended holds the extended resources that some offering has.
	extended     map[corev1.ResourceName]bool
	reservations map[string]int
	prepared     map[string]bool

	racks    map[rackKey]*rack
	sets     map[string]*Set
	combined map[combination]*Set
	splits   map[splitKey][]LabelGroup
	// named holds sets over all shelves, so it is emptied when a shelf is added.
	named  map[string]*Set
	spaces map[string]*ResourceSpace
}

// New indexes a snapshot's Suppliers.
func New(snapshot *cluster.Snapshot) *Index {
	m := &Index{
		Addresses:    snapshot.FreeAddresses(),
		snapshot:     snapshot,
		daemons:      snapshot.Daemons,
		extended:     map[corev1.ResourceName]bool{},
		reservations: map[string]int{},
		prepared:     map[string]bool{},
		racks:        map[rackKey]*rack{},
		sets:         map[string]*Set{},
		combined:     map[combination]*Set{},
		splits:       map[splitKey][]LabelGroup{},
		named:        map[string]*Set{},
		spaces:       map[string]*ResourceSpace{},
	}
	shared := m.addLimits("", snapshot.Policy.Limits, snapshot.Used)
	m.addQuotas(snapshot.Quotas)
	weights := lo.UniqMap(snapshot.NodeSources, func(supplier *cluster.NodeSource, _ int) int32 { return supplier.Weight })
	slices.Sort(weights)
	for _, supplier := range snapshot.NodeSources {
		if supplier.OfferingSet == nil {
			continue
		}
		s := newSeller(supplier)
		lower, _ := slices.BinarySearch(weights, supplier.Weight)
		s.rank = len(weights) - 1 - lower
		s.limits = append(m.addLimits(supplier.Name, supplier.Limits, supplier.Used), shared...)
		for _, offering := range s.offerings {
			for _, amount := range offering.Allocatable.Extended {
				m.extended[amount.Name] = true
			}
			m.addReservation(offering.Reservation, snapshot.ReservationSlots)
		}
		m.sellers = append(m.sellers, s)
		m.addShelf(s, nil)
	}
	return m
}
