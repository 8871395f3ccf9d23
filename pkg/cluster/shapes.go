package cluster

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"
)

const shapeIDBytes = 10

// bindingLabels are copied from a node to its pods as they are bound, so a shape's ID leaves them out.
var bindingLabels = []string{corev1.LabelTopologyRegion, corev1.LabelTopologyZone}

// shapeTable interns shapes and needs by their encoding, and frees them with their last user.
type shapeTable struct {
	shapes map[string]*internedShape
	needs  map[string]*internedNeeds
	byID   map[string][]*internedShape
	// namespaces counts the shapes in each.
	namespaces        map[string]int
	namespacesChanged bool
	// changed is set when a shape comes or goes.
	changed bool
	encoder encoder
}

type internedShape struct {
	*Shape
	key   string
	needs *internedNeeds
	users int
}

type internedNeeds struct {
	*Needs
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

// acquire returns the one shape that is like this. It must be released again.
func (t *shapeTable) acquire(namespace string, labels map[string]string, needs *Needs) *internedShape {
	e := &t.encoder
	e.bytes = e.bytes[:0]
	e.text('U', needs.Unsupported, "") // Its wording is no part of the ID.
	idStart := len(e.bytes)
	e.needs(needs)
	needsEnd := len(e.bytes)
	e.item('N', namespace)
	e.labels('L', labels, bindingLabels...)
	idEnd := len(e.bytes)
	for i, key := range bindingLabels {
		if value, present := labels[key]; present {
			e.item('0'+byte(i), value)
		}
	}

	shape := t.shapes[string(e.bytes)]
	if shape == nil {
		shape = &internedShape{key: string(e.bytes)}
		shape.needs = t.acquireNeeds(shape.key[:needsEnd], needs)
		shape.Shape = &Shape{
			ID:        digest(e.bytes[idStart:idEnd]),
			Namespace: unique.Make(namespace).Value(), // Planning reads that of every shape, which is quicker from one place.
			Labels:    maps.Clone(labels),
			Needs:     shape.needs.Needs,
		}
		t.shapes[shape.key], t.changed = shape, true
		t.byID[shape.ID] = append(t.byID[shape.ID], shape)
		t.namespacesChanged = addCount(t.namespaces, namespace, 1) || t.namespacesChanged
	}
	shape.users++
	return shape
}

func digest(encoded []byte) string {
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:shapeIDBytes])
}

func (t *shapeTable) acquireNeeds(key string, needs *Needs) *internedNeeds {
	interned := t.needs[key]
	if interned == nil {
		interned = &internedNeeds{Needs: needs.detached(), key: key}
		interned.Complexity = needs.complexity()
		t.needs[key] = interned
	}
	interned.users++
	return interned
}

func (t *shapeTable) release(shape *internedShape) {
	if shape.users--; shape.users > 0 {
		return
	}
	t.changed = true
	delete(t.shapes, shape.key)
	t.byID[shape.ID] = slices.DeleteFunc(t.byID[shape.ID], func(other *internedShape) bool { return other == shape })
	if len(t.byID[shape.ID]) == 0 {
		delete(t.byID, shape.ID)
	}
	if shape.needs.users--; shape.needs.users == 0 {
		delete(t.needs, shape.needs.key)
	}
	t.namespacesChanged = addCount(t.namespaces, shape.Namespace, -1) || t.namespacesChanged
}

// withID returns the shape with this ID, or nil. One without the binding labels, as pending pods have, comes first.
func (t *shapeTable) withID(id string) *Shape {
	var first *internedShape
	for _, shape := range t.byID[id] {
		if first == nil || shape.key < first.key {
			first = shape
		}
	}
	if first == nil {
		return nil
	}
	return first.Shape
}
