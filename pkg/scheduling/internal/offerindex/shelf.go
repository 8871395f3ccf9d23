package offerindex

import (
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/bitset"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// nodeTemplate is a Supplier's offerings with one value chosen for each of its Choices.
type nodeTemplate struct {
	*seller
	chosen labels.Set
	id     int
	// runs holds the offerings that each daemon runs on.
	runs []bitset.Set
}

// fixed returns a label that all of the shelf's nodes have.
func (s *nodeTemplate) fixed(key string) (string, bool) {
	if value, chosen := s.chosen[key]; chosen {
		return value, true
	}
	value, present := s.Labels[key]
	return value, present
}

func (s *nodeTemplate) column(key string) *column {
	value, fixed := s.fixed(key)
	if !fixed {
		return s.seller.column(key)
	}
	return &column{values: []string{value}, offerings: []bitset.Set{s.all()}, lacking: s.none()}
}

func (s *nodeTemplate) meeting(r v1alpha1.Requirement) bitset.Set {
	if value, fixed := s.fixed(r.Key); fixed {
		if r.Allows(value, true) {
			return s.all()
		}
		return s.none()
	}
	c, meeting := s.column(r.Key), s.none()
	if r.Allows("", false) {
		meeting.Union(c.lacking)
	}
	for i, value := range c.values {
		if r.Allows(value, true) {
			meeting.Union(c.offerings[i])
		}
	}
	return meeting
}

// admitting returns the offerings whose nodes would have the labels and taints that some rules ask for.
func (s *nodeTemplate) admitting(asked constraints.NodeRules) bitset.Set {
	if _, refused := asked.Untolerated(s.Taints); refused {
		return s.none()
	}
	admitting := s.all()
	for _, selector := range asked.Selectors {
		matching := s.none()
		for _, clause := range selector {
			meeting := admitting.Clone()
			for i := 0; i < len(clause) && !meeting.Empty(); i++ {
				meeting.Intersect(s.meeting(clause[i]))
			}
			matching.Union(meeting)
		}
		admitting = matching
	}
	return admitting
}

// running returns the offerings that a daemon runs on. It never starts on a type that lacks a device of its.
func (s *nodeTemplate) running(daemon *cluster.Daemon) bitset.Set {
	running := s.admitting(constraints.NodeRulesOf(daemon.Shape.Needs))
	for _, amount := range daemon.Shape.Requests.Extended {
		running.Intersect(s.where(func(o *cluster.Offering) bool { return o.Allocatable.Get(amount.Name) > 0 }))
	}
	return running
}
