package state

import (
	"cmp"
	"maps"
	"slices"
	"unique"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state/internal/collections"
)

// shapeTable interns shapes and needs by their encoding, and frees them with their last user.
type shapeTable struct {
	shapes map[string]*internedShape
	needs  map[string]*internedNeeds
	byID   map[string][]*internedShape
	// namespaces counts the shapes in each.
	namespaces        map[string]int
	namespacesChanged bool
	// withPodENIs counts the needs that request a pod ENI, and withDevices those that have a resource claim or an extended resource.
	withPodENIs, withDevices int
	// changed is set when a shape comes or goes.
	changed bool
	encoder cluster.ShapeEncoder
}

type internedShape struct {
	*cluster.Shape
	key   string
	needs *internedNeeds
	users int
}

type internedNeeds struct {
	*cluster.Needs
	key   string
	users int
}

func newShapeTable() shapeTable {
	return shapeTable{
		shapes:     map[string]*internedShape{},
		needs:      map[string]*internedNeeds{},
		byID:       map[string][]*internedShape{},
		namespaces: map[string]int{},
	}
}

// acquire returns the shared shape with these contents. The caller must release it.
func (t *shapeTable) acquire(namespace string, labels map[string]string, needs *cluster.Needs) *internedShape {
	key := t.encoder.Encode(namespace, labels, needs)
	shape := t.shapes[string(key.Key)]
	if shape == nil {
		shape = &internedShape{key: string(key.Key)}
		shape.needs = t.acquireNeeds(shape.key[:key.NeedsLen], needs)
		shape.Shape = &cluster.Shape{
			ID:        key.ID(),
			Namespace: unique.Make(namespace).Value(), // Planning reads every shape's namespace, and one copy is faster.
			Labels:    maps.Clone(labels),
			Needs:     shape.needs.Needs,
		}
		t.shapes[shape.key], t.changed = shape, true
		t.byID[shape.ID] = append(t.byID[shape.ID], shape)
		t.countNamespace(namespace, 1)
	}
	shape.users++
	return shape
}

func (t *shapeTable) acquireNeeds(key string, needs *cluster.Needs) *internedNeeds {
	interned := t.needs[key]
	if interned == nil {
		interned = &internedNeeds{Needs: needs.Clone(), key: key}
		t.needs[key] = interned
		t.countNeeds(needs, 1)
	}
	interned.users++
	return interned
}

// release gives up a reference to each shape that is not nil.
func (t *shapeTable) release(shapes ...*internedShape) {
	for _, shape := range shapes {
		if shape == nil {
			continue
		}
		if shape.users--; shape.users == 0 {
			t.remove(shape)
		}
	}
}

func (t *shapeTable) remove(shape *internedShape) {
	t.changed = true
	delete(t.shapes, shape.key)
	t.byID[shape.ID] = slices.DeleteFunc(t.byID[shape.ID], func(other *internedShape) bool { return other == shape })
	if len(t.byID[shape.ID]) == 0 {
		delete(t.byID, shape.ID)
	}
	shape.needs.users--
	if shape.needs.users == 0 {
		delete(t.needs, shape.needs.key)
		t.countNeeds(shape.Needs, -1)
	}
	t.countNamespace(shape.Namespace, -1)
}

func (t *shapeTable) countNeeds(needs *cluster.Needs, change int) {
	if needs.Requests.Get(catalog.ResourcePodENI) > 0 {
		t.withPodENIs += change
	}
	if len(needs.Claims)+len(needs.Requests.Extended) > 0 {
		t.withDevices += change
	}
}

func (t *shapeTable) countNamespace(namespace string, change int) {
	firstOrLast := collections.AddCount(t.namespaces, namespace, change)
	t.namespacesChanged = t.namespacesChanged || firstOrLast
}

// withID returns the shape with this ID, or nil. It prefers the one without zone and region labels, which pending pods
// have.
func (t *shapeTable) withID(id string) *cluster.Shape {
	if len(t.byID[id]) == 0 {
		return nil
	}
	return slices.MinFunc(t.byID[id], func(a, b *internedShape) int { return cmp.Compare(a.key, b.key) }).Shape
}
