package state

import (
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/internal/headroom"
	"github.com/fleetwright/fleetwright/pkg/internal/schedule"
)

// headroomEntry is the spare room of one Provisioner, and what it was derived from.
type headroomEntry struct {
	keeper      headroom.Keeper
	provisioner *v1alpha1.Provisioner
	offerings   *cluster.OfferingSet
	pods        map[*cluster.Shape]int

	amount headroom.Amount
	// amountUntil and piecesUntil are when time alone changes the amount, and the pieces.
	amountUntil, piecesUntil time.Time

	shapes []*internedShape
	sets   []cluster.SpareSet
	room   *cluster.SpareRoom
}

// headroomRooms returns the spare room of each Provisioner that has headroom, and when time alone next changes any.
func (s *Cache) headroomRooms(now time.Time) (rooms []*cluster.SpareRoom, changes time.Time) {
	keepsRoom := func(name string) bool {
		src := s.sources[name]
		return src != nil && src.provisioner.Spec.HasHeadroom() && src.provisioner.DeletionTimestamp == nil && src.offerings != nil
	}
	for name, entry := range s.headroom {
		if !keepsRoom(name) {
			entry.setPieces(&s.shapes, nil)
			delete(s.headroom, name)
		}
	}
	if !lo.SomeBy(lo.Keys(s.sources), keepsRoom) {
		return nil, time.Time{}
	}
	sources := s.nodeSources(now)
	fromFiles := s.podsFromFiles(sources)
	for _, source := range sources {
		if !keepsRoom(source.Name) {
			continue
		}
		if s.headroom[source.Name] == nil {
			s.headroom[source.Name] = &headroomEntry{}
		}
		entry := s.headroom[source.Name]
		entry.refresh(&s.shapes, source, s.podsOn(source.Name, fromFiles[source.Name]), now)
		changes = schedule.Sooner(changes, schedule.Sooner(entry.amountUntil, entry.piecesUntil))
		if entry.room != nil && len(entry.room.Pods) > 0 {
			rooms = append(rooms, entry.room)
		}
	}
	return rooms, changes
}

func (e *headroomEntry) refresh(shapes *shapeTable, source *cluster.NodeSource, pods headroom.Pods, now time.Time) {
	passed := func(until time.Time) bool { return !until.IsZero() && !now.Before(until) }
	if e.provisioner != source.Provisioner || passed(e.amountUntil) {
		e.amount, e.amountUntil, _ = headroom.At(&source.Provisioner.Spec, now) // The Provisioner's condition reports the error.
	} else if e.offerings == source.OfferingSet && !passed(e.piecesUntil) && maps.Equal(e.pods, pods.Counts) {
		return
	}
	if e.provisioner != nil && e.provisioner.UID != source.Provisioner.UID {
		e.setPieces(shapes, nil)
	}
	e.provisioner, e.offerings, e.pods = source.Provisioner, source.OfferingSet, pods.Counts
	var pieces []headroom.Pieces
	pieces, e.piecesUntil = e.keeper.Update(source, e.amount, pods, now)
	e.setPieces(shapes, pieces)
}

// setPieces keeps the same room if the pieces are the same.
func (e *headroomEntry) setPieces(shapes *shapeTable, pieces []headroom.Pieces) {
	oldShapes, oldSets := e.shapes, e.sets
	e.shapes, e.sets = nil, nil
	for i := range pieces {
		shape := shapes.acquire(pieces[i].Namespace, pieces[i].Labels, &pieces[i].Needs)
		e.shapes = append(e.shapes, shape)
		e.sets = append(e.sets, cluster.SpareSet{Shape: shape.Shape, Count: pieces[i].Count})
	}
	shapes.release(oldShapes...)
	switch {
	case len(pieces) == 0:
		e.room = nil
	case !slices.Equal(oldSets, e.sets):
		owner := cluster.SpareOwner{Kind: cluster.KindHeadroom, Name: e.provisioner.Name, UID: e.provisioner.UID}
		e.room = cluster.NewSpareRoom(owner, e.sets...)
	}
}

// podsOn counts a Provisioner's pods, and some more. A pod counts from when a node is launched for it, so one that can run
// nowhere adds no room. A replacement's pods still count where they are.
func (s *Cache) podsOn(source string, more map[*cluster.Shape]int) headroom.Pods {
	pods := headroom.Pods{Counts: lo.Assign(more), Zones: sets.Set[string]{}, Claims: s.resourceClaims.list()}
	for _, node := range s.nodes.sorted.List() {
		if node.Source != source {
			continue
		}
		for _, pod := range node.Pods {
			if pod.Moves() {
				pods.Counts[pod.Shape]++
			}
		}
		if len(node.ExpectedPods) > 0 || slices.ContainsFunc(node.Pods, (*cluster.Pod).Moves) {
			pods.Zones.Insert(node.Zone)
		}
		for _, expected := range node.ExpectedPods {
			if expected.Shape != nil && len(node.Machine.Spec.Replaces) == 0 {
				pods.Counts[expected.Shape] += expected.Count
			}
		}
	}
	return pods
}

// podsFromFiles counts each pending pod from a file for the first NodeSource that could run it. No node is ever launched
// for such a pod, and a plan would otherwise leave out its headroom.
func (s *Cache) podsFromFiles(sources []*cluster.NodeSource) map[string]map[*cluster.Shape]int {
	if !s.options.Offline {
		return nil
	}
	counts := map[*cluster.Shape]int{}
	for _, pod := range s.pods.pending.List() {
		if pod.UID == "" && !pod.Gated {
			counts[pod.Shape]++
		}
	}
	bySource := map[string]map[*cluster.Shape]int{}
	for _, source := range sources {
		bySource[source.Name] = lo.PickBy(counts, func(shape *cluster.Shape, _ int) bool {
			return source.Autoscales && headroom.Serves(source, shape, s.resourceClaims.list())
		})
		maps.DeleteFunc(counts, func(shape *cluster.Shape, _ int) bool { return bySource[source.Name][shape] > 0 })
	}
	return bySource
}
