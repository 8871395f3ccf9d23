package offerindex

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/bitset"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// seller is a Supplier with its offerings numbered from the cheapest.
type seller struct {
	*cluster.NodeSource
	// rank counts the higher weights.
	rank      int
	offerings []*cluster.Offering
	// places holds the labels that each offering has besides those of its type.
	places, allPlaces []labels.Set
	// keys holds all the labels' keys, once one has been asked for that no offering has.
	keys    map[string]bool
	columns map[string]*column
	shelves []*nodeTemplate
	// limits are the budgets that all of its offerings use.
	limits []int
}

// column holds the offerings that have each value of a label.
type column struct {
	values    []string
	offerings []bitset.Set
	lacking   bitset.Set
}

func newSeller(supplier *cluster.NodeSource) *seller {
	s := &seller{NodeSource: supplier, columns: map[string]*column{}}
	order := lo.Range(len(supplier.Offerings))
	slices.SortFunc(order, func(i, j int) int {
		a, b := &supplier.Offerings[i], &supplier.Offerings[j]
		if a.Cost != b.Cost {
			return cmp.Compare(a.Cost, b.Cost)
		}
		return cmp.Or(cmp.Compare(b.Allocatable.Memory, a.Allocatable.Memory), i-j)
	})
	type place struct{ zone, zoneID, capacityType, reservation string }
	places := map[place]labels.Set{}
	s.offerings, s.places = make([]*cluster.Offering, len(order)), make([]labels.Set, len(order))
	for i, from := range order {
		offering := &supplier.Offerings[from]
		at := place{offering.Zone, offering.ZoneID, string(offering.CapacityType), offering.Reservation}
		if places[at] == nil {
			untyped := *offering
			untyped.TypeCapacity = &cluster.TypeCapacity{Type: offering.Type}
			places[at] = labels.Merge(supplier.NodeLabels(&untyped), everyNode)
			s.allPlaces = append(s.allPlaces, places[at])
		}
		s.offerings[i], s.places[i] = offering, places[at]
	}
	return s
}

// everyNode holds what a node has by the time that pods reach it.
var everyNode = labels.Set{
	corev1.LabelHostname: constraints.NewNode, constraints.NameField: constraints.NewNode,
	v1alpha1.LabelRegistered: "true", v1alpha1.LabelInitialized: "true",
}

func (s *seller) label(offering int, key string) (string, bool) {
	if value, present := s.offerings[offering].Labels[key]; present {
		return value, true
	}
	value, present := s.places[offering][key]
	return value, present
}

func (s *seller) column(key string) *column {
	if c := s.columns[key]; c != nil {
		return c
	}
	if s.keys != nil && !s.keys[key] {
		return &column{lacking: s.all()}
	}
	c, at := &column{lacking: s.none()}, map[string]int{}
	for i := range s.offerings {
		value, present := s.label(i, key)
		if !present {
			c.lacking.Add(i)
			continue
		}
		if _, known := at[value]; !known {
			at[value] = len(c.values)
			c.values, c.offerings = append(c.values, value), append(c.offerings, bitset.New(len(s.offerings)))
		}
		c.offerings[at[value]].Add(i)
	}
	if s.columns[key] = c; len(c.values) == 0 {
		s.listKeys()
	}
	return c
}

func (s *seller) listKeys() {
	s.keys = map[string]bool{}
	for i, offering := range s.Offerings {
		if i == 0 || offering.TypeCapacity != s.Offerings[i-1].TypeCapacity {
			for key := range offering.Labels {
				s.keys[key] = true
			}
		}
	}
	for _, place := range s.allPlaces {
		for key := range place {
			s.keys[key] = true
		}
	}
}

func (s *seller) all() bitset.Set { return bitset.Full(len(s.offerings)) }

func (s *seller) none() bitset.Set { return bitset.New(len(s.offerings)) }

func (s *seller) where(holds func(*cluster.Offering) bool) bitset.Set {
	set := s.none()
	for i, offering := range s.offerings {
		if holds(offering) {
			set.Add(i)
		}
	}
	return set
}

// sameLaunch reports whether one launch can choose between two offerings.
func (s *seller) sameLaunch(a, b int) bool {
	return s.offerings[a].CapacityType == s.offerings[b].CapacityType && s.offerings[a].Reservation == s.offerings[b].Reservation
}
