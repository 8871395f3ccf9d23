package offerindex

import (
	"slices"
	"sync"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/bitset"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// sourceIndex is a node source with its offerings numbered from the cheapest. Bitsets and lists of ints hold those numbers.
type sourceIndex struct {
	*cluster.NodeSource
	// rank is the number of distinct weights above the source's own.
	rank      int
	offerings []*cluster.Offering
	// otherLabels is worked out on demand, since many questions need no such label.
	otherLabels func() otherLabels
	// byLabel is filled on demand. labelKeys is filled once a pod names a key that no offering has, so that a pod with
	// thousands of such keys costs little.
	byLabel   map[string]*labelIndex
	labelKeys map[string]bool
	templates []*nodeTemplate
	// limits lists the resource limits that its nodes count against, as indexes into Index.Limits.
	limits []int
	// group is nil unless its nodes join a placement group.
	group *placementGroup
}

// labelIndex holds the offerings that have each value of one label, and those that lack the label.
type labelIndex struct {
	values    []string
	offerings []bitset.Set
	lacking   bitset.Set
}

// launchedNodeLabels holds what every node has by the time that pods reach it.
var launchedNodeLabels = labels.Set{
	corev1.LabelHostname: constraints.NewNode, constraints.NameField: constraints.NewNode,
	v1alpha1.LabelRegistered: "true", v1alpha1.LabelInitialized: "true",
}

func newSourceIndex(source *cluster.NodeSource) *sourceIndex {
	s := &sourceIndex{NodeSource: source, byLabel: map[string]*labelIndex{}}
	s.offerings = lo.Map(source.CheapestFirst, func(i int32, _ int) *cluster.Offering { return &source.Offerings[i] })
	s.otherLabels = sync.OnceValue(s.findOtherLabels)
	return s
}

// otherLabels are the labels that do not follow from an instance type. Many offerings share one map, and distinct lists each map once.
type otherLabels struct{ byOffering, distinct []labels.Set }

func (s *sourceIndex) findOtherLabels() (found otherLabels) {
	// firsts has the first offering of each distinct map. They are so few that a search is quicker than hashing.
	var firsts []*cluster.Offering
	found.byOffering = lo.Map(s.offerings, func(offering *cluster.Offering, _ int) labels.Set {
		for i, first := range slices.Backward(firsts) {
			if first.CapacityType == offering.CapacityType && first.Zone == offering.Zone && first.Reservation == offering.Reservation &&
				first.ZoneID == offering.ZoneID {
				return found.distinct[i]
			}
		}
		withoutTypeLabels := *offering
		withoutTypeLabels.TypeCapacity = &cluster.TypeCapacity{Type: offering.Type}
		set := labels.Merge(s.NodeLabels(&withoutTypeLabels), launchedNodeLabels)
		firsts, found.distinct = append(firsts, offering), append(found.distinct, set)
		return set
	})
	return found
}

func (s *sourceIndex) label(offering int, key string) (string, bool) {
	if value, present := s.offerings[offering].Labels[key]; present {
		return value, true
	}
	return s.otherLabels().byOffering[offering].Lookup(key)
}

func (s *sourceIndex) labelIndex(key string) *labelIndex {
	if index := s.byLabel[key]; index != nil {
		return index
	}
	if s.labelKeys != nil && !s.labelKeys[key] {
		return &labelIndex{lacking: s.all()}
	}
	index := &labelIndex{lacking: s.none()}
	positions := map[string]int{}
	for i := range s.offerings {
		value, present := s.label(i, key)
		if !present {
			index.lacking.Add(i)
			continue
		}
		if _, known := positions[value]; !known {
			positions[value] = len(index.values)
			index.values = append(index.values, value)
			index.offerings = append(index.offerings, s.none())
		}
		index.offerings[positions[value]].Add(i)
	}
	s.byLabel[key] = index
	if len(index.values) == 0 {
		s.listLabelKeys()
	}
	return index
}

func (s *sourceIndex) listLabelKeys() {
	s.labelKeys = map[string]bool{}
	add := func(set labels.Set) {
		for key := range set {
			s.labelKeys[key] = true
		}
	}
	for i, offering := range s.Offerings {
		if i == 0 || offering.TypeCapacity != s.Offerings[i-1].TypeCapacity {
			add(offering.Labels)
		}
	}
	for _, set := range s.otherLabels().distinct {
		add(set)
	}
}

func (s *sourceIndex) all() bitset.Set { return bitset.Full(len(s.offerings)) }

func (s *sourceIndex) none() bitset.Set { return bitset.New(len(s.offerings)) }

func (s *sourceIndex) where(test func(*cluster.Offering) bool) bitset.Set {
	return s.all().Filter(func(i int) bool { return test(s.offerings[i]) })
}

// sameLaunch reports whether one launch can choose between two offerings.
func (s *sourceIndex) sameLaunch(a, b int) bool {
	x, y := s.offerings[a], s.offerings[b]
	return x.CapacityType == y.CapacityType && x.Reservation == y.Reservation && x.Type.Dedicated == y.Type.Dedicated
}
