package state

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/fleetwright/fleetwright/pkg/apis/autoscaling"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state/internal/collections"
)

type bufferTable struct {
	// objects leaves out those with another strategy, and those that are being deleted.
	objects collections.Store[*autoscaling.CapacityBuffer]
	// resolved follows from the objects, and shapes are the ones that it uses.
	resolved []*cluster.Buffer
	shapes   []*internedShape
}

func (s *Cache) applyBuffer(buffer *autoscaling.CapacityBuffer, gone bool) Change {
	gone = gone || !buffer.IsActive() || buffer.DeletionTimestamp != nil
	old := s.buffers.objects.Apply(buffer, gone)
	change := s.demandChanged()
	if !gone && old != nil && old != buffer && old.UID == buffer.UID && reflect.DeepEqual(old.Spec, buffer.Spec) {
		return 0 // No decision reads the status, and another autoscaler may write it too.
	}
	return change
}

func (t *bufferTable) namePodTemplates() bool {
	for _, buffer := range t.objects {
		if buffer.Spec.PodTemplateRef != nil {
			return true
		}
	}
	return false
}

func workloadOf(buffer *autoscaling.CapacityBuffer) cluster.WorkloadKey {
	ref := lo.FromPtr(buffer.Spec.ScalableRef)
	return cluster.WorkloadKey{Namespace: buffer.Namespace, Kind: ref.Kind, Name: ref.Name}
}

// workloadChanged notes that a workload's replicas or template are no longer what a buffer may have been resolved with.
func (s *Cache) workloadChanged(key cluster.WorkloadKey) Change {
	for _, buffer := range s.buffers.objects {
		if workloadOf(buffer) == key {
			return s.demandChanged()
		}
	}
	return 0
}

// refreshBuffers resolves the oldest first, so that a new buffer cannot take an older one past the limit on all of them.
func (s *Cache) refreshBuffers() {
	t := &s.buffers
	rooms := lo.Associate(t.resolved, func(b *cluster.Buffer) (cluster.SpareOwner, *cluster.SpareRoom) { return b.Owner(), b.Room })
	unused, left := t.shapes, cluster.MaxBufferedPods
	t.resolved, t.shapes = nil, nil
	for _, object := range slices.SortedFunc(maps.Values(t.objects), func(a, b *autoscaling.CapacityBuffer) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), collections.CompareNames(a, b))
	}) {
		buffer := &cluster.Buffer{CapacityBuffer: object, State: cluster.BufferResolved}
		switch set, problem := s.resolveBuffer(buffer, left); {
		case problem != nil:
			buffer.Problem = problem.Error()
			if buffer.State == cluster.BufferResolved {
				buffer.State = cluster.BufferInvalid
			}
		case set.Count > 0:
			// Planning caches what it knows of a room by its pointer.
			buffer.Room = rooms[buffer.Owner()]
			if buffer.Pods() != set.Count || buffer.Room.Pods[0].Shape != set.Shape {
				buffer.Room = cluster.NewSpareRoom(buffer.Owner(), set)
			}
		}
		t.resolved, left = append(t.resolved, buffer), left-buffer.Pods()
	}
	s.shapes.release(unused...)
}

// resolveBuffer returns the pods that a buffer asks for, which may be at most so many.
func (s *Cache) resolveBuffer(buffer *cluster.Buffer, most int) (set cluster.SpareSet, problem *field.Error) {
	if problem = cluster.ValidateBuffer(&buffer.Spec); problem != nil {
		return set, problem
	}
	template, problem := s.bufferTemplate(buffer)
	if problem != nil {
		return set, problem
	}
	shape := s.templateShape(buffer.Namespace, template)
	s.buffers.shapes, set.Shape = append(s.buffers.shapes, shape), shape.Shape
	if shape.Unsupported != "" {
		return set, field.Forbidden(buffer.Reference(), "no node can be planned for its pod: "+shape.Unsupported)
	}
	replicas := s.controllers.byKey[workloadOf(buffer.CapacityBuffer)].Replicas
	set.Count, buffer.Notes, problem = cluster.CountBuffer(&buffer.Spec, shape.Requests, replicas)
	if set.Count > most {
		return set, field.Forbidden(field.NewPath("spec", "replicas"), fmt.Sprintf(
			"with %d more pods, the cluster's buffers would be past their limit of %d", set.Count, cluster.MaxBufferedPods))
	}
	return set, problem
}

// bufferTemplate returns the template that a buffer names. If there is none, it sets the buffer's State.
func (s *Cache) bufferTemplate(buffer *cluster.Buffer) (*corev1.PodTemplateSpec, *field.Error) {
	name := buffer.Reference().Child("name")
	if buffer.Spec.ScalableRef != nil {
		if template := s.templates.byOwner[workloadOf(buffer.CapacityBuffer)]; template != nil {
			return &template.PodTemplateSpec, nil
		}
		buffer.State = cluster.BufferWorkloadNotFound
		return nil, field.NotFound(name, buffer.Spec.ScalableRef.Name)
	}
	switch buffer.Template = s.podTemplate(buffer.Namespace, buffer.Spec.PodTemplateRef.Name); {
	case buffer.Template != nil:
		return &buffer.Template.Template, nil
	case s.podTemplates.unread:
		buffer.State = cluster.BufferTemplateUnread
		return nil, field.Forbidden(name, "the controller has not been able to list PodTemplates yet")
	default:
		buffer.State = cluster.BufferTemplateNotFound
		return nil, field.NotFound(name, buffer.Spec.PodTemplateRef.Name)
	}
}

func (t *bufferTable) rooms() []*cluster.SpareRoom {
	return lo.FilterMap(t.resolved, func(b *cluster.Buffer, _ int) (*cluster.SpareRoom, bool) { return b.Room, b.Room != nil })
}
