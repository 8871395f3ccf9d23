package scheduling

import (
	"cmp"
	"slices"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/backoff"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/offerindex"
)

// A group is pods that no rule of the job can tell apart, although their labels and volumes may differ.
type group struct {
	// shape and volumes are those of its first pod.
	shape       *cluster.Shape
	volumes     *cluster.Volumes
	pods        []*cluster.Pod
	entitlement standing
	// awaited is true when nodes await its shape, which all of its pods then have.
	awaited bool
	// pending is true when its pods have no node. It is set only for a group that has a revision or wishes.
	pending bool
	// revision is nil unless its pods are replicas whose spread the job has to see to.
	revision  *revision
	placement v1alpha1.Placement
	// restriction is what fruitless launches keep its pods from, or nil.
	restriction *backoff.Restriction

	// claims are the tracked ones, which all of its pods share. volumeOptions is lower the fewer volumes they could get.
	claims        []*cluster.Claim
	volumeOptions int

	// node includes what its volumes ask.
	node   constraints.NodeRules
	terms  []constraints.Term
	wishes []wish
	// tallies count its pods, for some rule of the job.
	tallies []*constraints.TopologyCounter
	size    []int64
	// rank counts the higher priorities of the job.
	rank int
}

// A profile is what the rules between pods make of one shape.
type profile struct {
	shape   *cluster.Shape
	terms   []constraints.Term
	wishes  []wish
	tallies []*constraints.TopologyCounter
	id      string
}

type groupKey struct {
	needs                   *cluster.Needs
	rules, volumes, awaited string
	standing                standing
	revision                *revision
	pending                 bool
	restriction             *backoff.Restriction
}

// group returns the groups in the order that they are placed in.
func (j *problem) group(applicants []podRequest) []*group {
	profiles := j.profiles(applicants)
	byKey := map[groupKey]*group{}
	var groups []*group
	var g *group
	for i, a := range applicants {
		if last := applicants[max(i-1, 0)]; g == nil || !a.isLike(last) || g.restriction != j.gate.Restriction(a.Pod) {
			p := profiles[a.Shape]
			if p == nil {
				j.exclude(a, overAllowance)
				g = nil
				continue
			}
			key := j.groupKeyOf(a, p)
			if g = byKey[key]; g == nil {
				g = j.newGroup(a, p, key)
				byKey[key], groups = g, append(groups, g)
			}
		}
		g.pods = append(g.pods, a.Pod)
	}
	slices.SortStableFunc(groups, compareGroups)
	for i := 1; i < len(groups); i++ {
		if groups[i].rank = groups[i-1].rank; groups[i].shape.Priority != groups[i-1].shape.Priority {
			groups[i].rank++
		}
	}
	return groups
}

func (a podRequest) isLike(other podRequest) bool {
	return a.Shape == other.Shape && a.Volumes == other.Volumes && a.standing == other.standing &&
		a.Owner == other.Owner && (a.NodeName == "") == (other.NodeName == "")
}

func (j *problem) groupKeyOf(a podRequest, p *profile) groupKey {
	key := groupKey{needs: a.Shape.Needs, rules: p.id, volumes: j.volumesID(a.Volumes), standing: a.standing}
	key.restriction = j.gate.Restriction(a.Pod)
	if j.awaited.byShape[a.Shape.ID] != nil {
		key.awaited = a.Shape.ID
	}
	if r := j.revisionOf(a.Pod); r != nil && (!r.start.inTwoZones || wishesSeparateHosts(p.wishes)) {
		key.revision = r
	}
	key.pending = (key.revision != nil || len(p.wishes) > 0) && a.NodeName == ""
	return key
}

func (j *problem) newGroup(a podRequest, p *profile, key groupKey) *group {
	g := &group{
		shape: a.Shape, volumes: a.Volumes, entitlement: a.standing, awaited: key.awaited != "", pending: key.pending, revision: key.revision,
		node:  constraints.NodeRulesOf(a.Shape.Needs).With(j.volumeSelectors(a.Volumes)...),
		terms: p.terms, wishes: p.wishes, tallies: p.tallies, claims: j.trackedClaims(a.Volumes), restriction: key.restriction,
	}
	g.volumeOptions = j.volumeOptions(g)
	if g.revision != nil && wishesSeparateHosts(p.wishes) {
		g.wishes = slices.Concat([]wish{{goal: aThirdPerNode}}, p.wishes)
	}
	return g
}

// compareGroups puts important pods first, and among them those that have the fewest places to go.
func compareGroups(a, b *group) int {
	ruled := func(g *group) int {
		return min(len(g.terms)+len(g.node.Selectors)+len(g.claims)+len(g.shape.Requests.Extended), 1)
	}
	return cmp.Or(
		cmp.Compare(b.shape.Priority, a.shape.Priority), int(a.entitlement-b.entitlement), ruled(b)-ruled(a),
		a.volumeOptions-b.volumeOptions, cmp.Compare(b.bulk(), a.bulk()),
	)
}

// profiles leaves out the shapes that are past their namespace's allowance.
func (j *problem) profiles(applicants []podRequest) map[*cluster.Shape]*profile {
	// Every shape must be known before any is asked which others repel it.
	byShape := map[*cluster.Shape]*profile{}
	var profiles []*profile
	for i, a := range applicants {
		if (i == 0 || a.Shape != applicants[i-1].Shape) && byShape[a.Shape] == nil {
			j.state.ShapeInfo(a.Shape)
			profiles = append(profiles, &profile{shape: a.Shape})
			byShape[a.Shape] = profiles[len(profiles)-1]
		}
	}
	watched := map[*constraints.TopologyCounter]bool{}
	softTaints := j.hasSoftTaints()
	for _, p := range profiles {
		if !j.state.WithinAllowance(p.shape) {
			delete(byShape, p.shape)
			continue
		}
		p.terms = j.state.Required(p.shape)
		if !j.surveying {
			p.wishes = wishesOf(j.state, p.shape, softTaints)
		}
		for _, term := range withWishes(p.terms, p.wishes) {
			watched[term.Counter] = true
		}
	}
	var id constraints.CacheKey
	for _, p := range profiles {
		if byShape[p.shape] == nil {
			continue
		}
		id = id[:0]
		for _, term := range withWishes(p.terms, p.wishes) {
			id = id.Number(term.Counter.ID)
		}
		p.tallies = slices.DeleteFunc(j.state.ShapeInfo(p.shape).Counters(), func(t *constraints.TopologyCounter) bool { return !watched[t] })
		for _, tally := range p.tallies {
			id = id.Number(-tally.ID)
		}
		p.id = string(id)
	}
	return byShape
}

// labelWishes returns what the groups say about labels, with their preferences and without.
func labelWishes(groups []*group) []offerindex.LabelRequest {
	var all []offerindex.LabelRequest
	for _, g := range groups {
		required := offerindex.LabelRequest{Selectors: g.node.Selectors}
		for _, term := range withWishes(g.terms, g.wishes) {
			required.Keys = append(required.Keys, term.Counter.Key.Name)
		}
		all = append(all, required)
		for _, w := range g.wishes {
			if w.selector != nil {
				all = append(all, offerindex.LabelRequest{Selectors: g.node.With(w.selector).Selectors, Keys: required.Keys})
			}
		}
	}
	return all
}
