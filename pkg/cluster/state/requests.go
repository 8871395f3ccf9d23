package state

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/apis/autoscaling"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state/internal/collections"
)

// requestTable holds the ProvisioningRequests that we serve, and the pods that name one.
type requestTable struct {
	objects collections.Store[*autoscaling.ProvisioningRequest]
	pods    collections.Index[types.NamespacedName, *podEntry]
	dirty   sets.Set[types.NamespacedName]
	// shapes holds the references to each request's shapes.
	shapes map[types.NamespacedName][]*internedShape

	// Snapshots share these two, so they are replaced and never changed.
	byName map[types.NamespacedName]*cluster.Request
	sorted []*cluster.Request
	// booked is by each node's Identity.
	booked map[string]bookedRoom
}

func (t *requestTable) apply(request *autoscaling.ProvisioningRequest, gone bool) Change {
	gone = gone || request.DeletionTimestamp != nil || !request.HasStandardClass() ||
		hasCondition(request, autoscaling.ConditionBookingExpired) || hasCondition(request, autoscaling.ConditionCapacityRevoked)
	// One that another autoscaler has provisioned must not fail by our limits, which would stop its pods.
	gone = gone || (hasCondition(request, autoscaling.ConditionProvisioned) && cluster.TermsOf(request).Invalid != "")
	if old := t.objects.Apply(request, gone); gone && old == nil {
		return 0
	}
	t.dirty.Insert(collections.NameOf(request))
	// A request decides what its pods wait for, what nodes keep room for, and whether its Machines stay.
	return Requests | PendingPods | Nodes | Machines
}

func hasCondition(request *autoscaling.ProvisioningRequest, condition string) bool {
	return meta.IsStatusConditionTrue(request.Status.Conditions, condition)
}

func (t *requestTable) namePodTemplates() bool {
	for _, request := range t.objects {
		if !hasCondition(request, autoscaling.ConditionFailed) {
			return true
		}
	}
	return false
}

// followPod updates the index of pods by request when an entry's pod changes. Either pod may be nil.
func (t *requestTable) followPod(entry *podEntry, old, next *cluster.Pod) {
	edit := func(pod *cluster.Pod, change func(types.NamespacedName, *podEntry)) {
		if pod == nil || pod.Shape.Request == "" {
			return
		}
		name := types.NamespacedName{Namespace: pod.Namespace, Name: pod.Shape.Request}
		change(name, entry)
		if t.objects[name] != nil {
			t.dirty.Insert(name)
		}
	}
	edit(old, t.pods.Remove)
	edit(next, t.pods.Add)
}

// refreshRequests derives again the requests that have changed, and invalidates the nodes that they book or booked.
func (s *Cache) refreshRequests(now time.Time) {
	t := &s.requests
	for _, request := range t.sorted {
		if s.stale&(staleDemand|staleAdmission) != 0 || (len(request.Record.Bookings) > 0 && isExpired(request, now)) {
			t.dirty.Insert(collections.NameOf(request.Object))
		}
	}
	if len(t.dirty) == 0 {
		return
	}
	t.byName = lo.Assign(t.byName)
	for name := range t.dirty {
		before := t.shapes[name]
		delete(t.shapes, name)
		s.invalidateBookedNodes(t.byName[name])
		delete(t.byName, name)
		if object := t.objects[name]; object != nil {
			t.byName[name] = s.describeRequest(object, now)
			s.invalidateBookedNodes(t.byName[name])
		}
		s.shapes.release(before...)
	}
	clear(t.dirty)
	t.sorted = slices.SortedFunc(maps.Values(t.byName), func(a, b *cluster.Request) int {
		return cmp.Or(a.Object.CreationTimestamp.Compare(b.Object.CreationTimestamp.Time), collections.CompareNames(a.Object, b.Object))
	})
	t.booked = bookedRoomOf(t.sorted)
}

// isExpired goes by the time, so that no node stays held while the condition cannot be written.
func isExpired(request *cluster.Request, now time.Time) bool {
	return request.Phase == cluster.RequestBooked && !now.Before(request.BookedUntil())
}

func (s *Cache) describeRequest(object *autoscaling.ProvisioningRequest, now time.Time) *cluster.Request {
	request := &cluster.Request{Object: object, Phase: cluster.RequestWaiting, RequestTerms: cluster.TermsOf(object)}
	if hasCondition(object, autoscaling.ConditionFailed) {
		request.Phase = cluster.RequestFailed
	}
	if request.Phase == cluster.RequestFailed || request.Invalid != "" {
		return request
	}
	s.readPodSets(request)
	s.countRequestPods(request)
	request.Record = cluster.RecordOf(object.Status.ProvisioningClassDetails, len(request.PodSets))
	switch {
	case hasCondition(object, autoscaling.ConditionProvisioned):
		request.Phase = cluster.RequestBooked
	case request.Record.Launch != "" || len(request.Record.Bookings) > 0:
		request.Phase = cluster.RequestPreparing
	}
	if isExpired(request, now) {
		request.Record.Bookings = nil
	}
	request.Record.Bookings = cluster.RemainingBookings(request.PodSets, request.Record.Bookings)
	return request
}

func (s *Cache) readPodSets(request *cluster.Request) {
	name := collections.NameOf(request.Object)
	request.PodSets = make([]cluster.RequestedPods, len(request.Object.Spec.PodSets))
	for i, set := range request.Object.Spec.PodSets {
		template := s.podTemplate(name.Namespace, set.PodTemplateRef.Name)
		switch {
		case template != nil:
		case s.podTemplates.unread:
			request.Unread = true
		case request.MissingTemplate == "":
			request.MissingTemplate = fmt.Sprintf("spec.podSets[%d].podTemplateRef.name: the PodTemplate %s/%s does not exist",
				i, name.Namespace, set.PodTemplateRef.Name)
		}
		shape := s.requestShape(name, &cmp.Or(template, &corev1.PodTemplate{}).Template)
		s.requests.shapes[name] = append(s.requests.shapes[name], shape)
		request.PodSets[i] = cluster.RequestedPods{Shape: shape.Shape, Bound: map[string]int{}}
		first := slices.IndexFunc(request.PodSets, func(other cluster.RequestedPods) bool { return other.Shape == shape.Shape })
		request.PodSets[first].Count += int(set.Count)
	}
}

// requestShape returns a template's shape with the request's name in it, so that no other pod has it. The caller must release it.
func (s *Cache) requestShape(request types.NamespacedName, template *corev1.PodTemplateSpec) *internedShape {
	plain := s.templateShape(request.Namespace, template)
	defer s.shapes.release(plain)
	needs := *plain.Needs
	needs.Request = request.Name
	return s.shapes.acquire(request.Namespace, plain.Labels, &needs)
}

// countRequestPods gives each pod that names a request to the pod set that it is most like.
func (s *Cache) countRequestPods(request *cluster.Request) {
	setOf := map[*cluster.Shape]*cluster.RequestedPods{}
	for entry := range s.requests.pods[collections.NameOf(request.Object)] {
		pod := entry.pod
		if setOf[pod.Shape] == nil {
			setOf[pod.Shape] = lo.MaxBy(lo.ToSlicePtr(request.PodSets), func(a, b *cluster.RequestedPods) bool {
				return likeness(pod.Shape, a.Shape) > likeness(pod.Shape, b.Shape)
			})
		}
		request.Binding = request.Binding || pod.Assumed
		if set := setOf[pod.Shape]; pod.NodeName == "" {
			set.Pending = append(set.Pending, pod)
		} else {
			set.Bound[s.identityOf(pod.NodeName)]++
		}
	}
	for _, set := range request.PodSets {
		slices.SortFunc(set.Pending, func(a, b *cluster.Pod) int { return cmp.Or(a.Created.Compare(b.Created), comparePods(a, b)) })
	}
}

// likeness ranks a template as the source of a pod. They are seldom equal, as controllers and admission add labels and tolerations.
func likeness(pod, template *cluster.Shape) (score int) {
	for _, alike := range []bool{
		labels.SelectorFromValidatedSet(template.Labels).Matches(pod.Labels),
		slices.Equal(pod.Claims, template.Claims),
		pod.Requests.Equal(template.Requests),
		maps.Equal(pod.NodeSelector, template.NodeSelector),
		pod.Requests.Fits(template.Requests),
		reflect.DeepEqual(pod.Affinity, template.Affinity),
	} {
		score *= 2
		if alike {
			score++
		}
	}
	return score
}
