package campaign

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// store is the API server's storage, for one namespace. What it holds is never modified.
type store struct {
	clock   clock.PassiveClock
	version int
	// objects holds each kind's, sorted by name.
	objects map[reflect.Type][]client.Object
	// changed is told of every write. Before is nil for a new object, and after for one that has gone.
	changed func(before, after client.Object)
}

func all[T client.Object](s *store) []T {
	objects := s.objects[reflect.TypeFor[T]()]
	typed := make([]T, len(objects))
	for i, object := range objects {
		typed[i] = object.(T)
	}
	return typed
}

// named returns nil for an object that does not exist.
func named[T client.Object](s *store, name string) T {
	object, _ := s.get(reflect.TypeFor[T](), name).(T)
	return object
}

// edit saves a changed copy of an object.
func edit[T client.Object](s *store, object T, change func(T)) T {
	changed := object.DeepCopyObject().(T)
	change(changed)
	s.save(changed)
	return changed
}

func (s *store) find(kind reflect.Type, name string) (int, bool) {
	return slices.BinarySearchFunc(s.objects[kind], name, func(o client.Object, name string) int {
		return strings.Compare(o.GetName(), name)
	})
}

func (s *store) get(kind reflect.Type, name string) client.Object {
	if at, found := s.find(kind, name); found {
		return s.objects[kind][at]
	}
	return nil
}

// current returns what is stored under an object's kind and name, or nil.
func (s *store) current(object client.Object) client.Object {
	return s.get(reflect.TypeOf(object), object.GetName())
}

func (s *store) now() metav1.Time { return metav1.NewTime(s.clock.Now()).Rfc3339Copy() }

// save creates or replaces an object, or removes it if it is deleted and nothing keeps it.
func (s *store) save(object client.Object) {
	s.version++
	object.SetResourceVersion(strconv.Itoa(s.version))
	kind := reflect.TypeOf(object)
	at, found := s.find(kind, object.GetName())
	if !found {
		if object.GetUID() == "" {
			object.SetUID(types.UID(fmt.Sprint("uid-", s.version)))
		}
		object.SetGeneration(1)
		object.SetCreationTimestamp(s.now())
		s.objects[kind] = slices.Insert(s.objects[kind], at, object)
		s.changed(nil, object)
		return
	}
	before := s.objects[kind][at]
	if grace := object.GetDeletionGracePeriodSeconds(); grace != nil && *grace == 0 && len(object.GetFinalizers()) == 0 {
		s.objects[kind] = slices.Delete(s.objects[kind], at, at+1)
		s.changed(before, nil)
		return
	}
	s.objects[kind][at] = object
	s.changed(before, object)
}

// delete starts a deletion. A pod that has a node gets its grace period.
func (s *store) delete(object client.Object) {
	if object.GetDeletionTimestamp() != nil {
		return
	}
	if pod, isPod := object.(*corev1.Pod); isPod && pod.Spec.NodeName != "" {
		s.deleteWithin(pod, corev1.DefaultTerminationGracePeriodSeconds)
		return
	}
	s.deleteWithin(object, 0)
}

func (s *store) deleteWithin(object client.Object, seconds int64) {
	edit(s, object, func(o client.Object) {
		o.SetDeletionTimestamp(new(metav1.Unix(s.clock.Now().Unix()+seconds, 0)))
		o.SetDeletionGracePeriodSeconds(&seconds)
		o.SetGeneration(o.GetGeneration() + 1)
	})
}
