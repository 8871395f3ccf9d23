package offerindex

import (
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/bitset"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// nodeTemplate is a node source with a value chosen for each of its custom labels. Most sources have none, and so one template.
type nodeTemplate struct {
	*sourceIndex
	id           int
	customLabels labels.Set
	// daemonOfferings holds the offerings that each of the snapshot's daemons runs on.
	daemonOfferings []bitset.Set
}

// fixedLabel returns a label that all of the template's nodes have.
func (t *nodeTemplate) fixedLabel(key string) (string, bool) {
	if value, present := t.customLabels[key]; present {
		return value, true
	}
	return t.Labels.Lookup(key)
}

func (t *nodeTemplate) labelIndex(key string) *labelIndex {
	if value, fixed := t.fixedLabel(key); fixed {
		return &labelIndex{values: []string{value}, offerings: []bitset.Set{t.all()}, lacking: t.none()}
	}
	return t.sourceIndex.labelIndex(key)
}

func (t *nodeTemplate) meeting(r v1alpha1.Requirement) bitset.Set {
	if value, fixed := t.fixedLabel(r.Key); fixed {
		if r.Allows(value, true) {
			return t.all()
		}
		return t.none()
	}
	index := t.labelIndex(r.Key)
	meeting := t.none()
	if r.Allows("", false) {
		meeting.Union(index.lacking)
	}
	for i, value := range index.values {
		if r.Allows(value, true) {
			meeting.Union(index.offerings[i])
		}
	}
	return meeting
}

// admitting returns the offerings whose nodes would match all of a pod's selectors, and whose taints it tolerates.
func (t *nodeTemplate) admitting(rules constraints.NodeRules) bitset.Set {
	if _, refused := rules.Untolerated(t.Taints); refused {
		return t.none()
	}
	admitting := t.all()
	for _, selector := range rules.Selectors {
		matching := t.none()
		for _, clause := range selector {
			meeting := admitting.Clone()
			for i := 0; i < len(clause) && !meeting.Empty(); i++ {
				meeting.Intersect(t.meeting(clause[i]))
			}
			matching.Union(meeting)
		}
		admitting = matching
	}
	return admitting
}

// running returns the offerings that a daemon runs on. It never starts on a type that lacks a device which it requests.
func (t *nodeTemplate) running(daemon *cluster.Daemon) bitset.Set {
	running := t.admitting(constraints.NodeRulesOf(daemon.Shape.Needs))
	for _, amount := range daemon.Shape.Requests.Extended {
		running.Intersect(t.where(func(o *cluster.Offering) bool { return o.Allocatable.Get(amount.Name) > 0 }))
	}
	return running
}
