package virtual

import (
	"cmp"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/sandbox/kubelet"
	"github.com/fleetwright/fleetwright/test/fixtures/store"
)

// trace tells a day's story, a line for each thing that happens. It calls a node by its Machine's name.
type trace struct {
	// out is nil if nobody listens.
	out   io.Writer
	mutex sync.Mutex
	clock clock.PassiveClock
	store *store.Store
	nodes *nodes
	// listed is when the nodes were last listed.
	listed time.Duration
}

func (t *trace) printf(format string, values ...any) {
	if t.out == nil {
		return
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	fmt.Fprintf(t.out, "%s %s\n", time.Time{}.Add(t.clock.Since(start)).Format("15:04:05.0"), fmt.Sprintf(format, values...))
}

// logger passes on the controller's errors. Its other lines repeat what the trace says.
func (t *trace) logger() logr.Logger {
	if t.out == nil {
		return logr.Discard()
	}
	return funcr.New(func(_, line string) { t.printf("error %s", line) }, funcr.Options{Verbosity: -1})
}

// Event, Eventf and AnnotatedEventf make a trace the controller's recorder of events.
func (t *trace) Event(object runtime.Object, eventType, reason, message string) {
	t.Eventf(object, eventType, reason, "%s", message)
}

func (t *trace) Eventf(object runtime.Object, _, reason, format string, values ...any) {
	name := ""
	switch object := object.(type) {
	case client.Object:
		name = object.GetName()
	case *corev1.ObjectReference:
		name = object.Name
	}
	t.printf("%s %s: "+format, append([]any{strings.ToLower(reason), name}, values...)...)
}

func (t *trace) AnnotatedEventf(object runtime.Object, _ map[string]string, eventType, reason, format string, values ...any) {
	t.Eventf(object, eventType, reason, format, values...)
}

func (t *trace) changed(before, after client.Object) {
	if t.out == nil {
		return
	}
	switch object := cmp.Or(after, before).(type) {
	case *v1alpha1.Machine:
		old, _ := before.(*v1alpha1.Machine)
		t.machineChanged(lo.FromPtr(old), object, after == nil)
	case *corev1.Node:
		if old, _ := before.(*corev1.Node); old != nil && softTaints(old) != softTaints(object) {
			t.printf("taint %s: %s", t.machineOf(object.Name), cmp.Or(softTaints(object), "none"))
		}
	case *corev1.Pod:
		if isEviction(before, after) {
			t.printf("evict %s (%s) from %s", object.Name, sizeOf(requestsOf(object)), t.machineOf(object.Spec.NodeName))
		}
	case *appsv1.Deployment:
		if old, _ := before.(*appsv1.Deployment); old != nil && *old.Spec.Replicas != *object.Spec.Replicas {
			t.printf("scale %s from %d to %d", object.Name, *old.Spec.Replicas, *object.Spec.Replicas)
		} else if old != nil && !reflect.DeepEqual(old.Spec.Template, object.Spec.Template) {
			t.printf("roll %s of %d", object.Name, *object.Spec.Replicas)
		}
	}
}

func (t *trace) machineChanged(old v1alpha1.Machine, m *v1alpha1.Machine, gone bool) {
	switch {
	case gone:
		t.printf("end %s: %s after %s", m.Name, m.Status.InstanceType, t.ageOf(m))
	case old.Status.InstanceID == "" && m.Status.InstanceID != "":
		why := "pending pods"
		if m.Spec.Action != "" {
			why = fmt.Sprintf("%s, replacing %s", m.Spec.Action, strings.Join(m.Spec.Replaces, " "))
		}
		t.printf("launch %s: %s in %s at $%s (%s) for %s",
			m.Name, m.Status.InstanceType, m.Status.Zone, m.Status.PricePerHour, sizeOf(m.Spec.Requests), why)
	case old.DeletionTimestamp == nil && m.DeletionTimestamp != nil:
		t.printf("drain %s: %s", m.Name, cmp.Or(lo.FromPtr(m.Status.Disruption).Action, "no action"))
	}
}

func (t *trace) ageOf(m *v1alpha1.Machine) time.Duration {
	return t.clock.Since(m.CreationTimestamp.Time).Round(time.Second)
}

func (t *trace) machineOf(node string) string {
	for _, m := range store.All[*v1alpha1.Machine](t.store) {
		if m.Status.NodeName == node {
			return m.Name
		}
	}
	return node
}

func softTaints(node *corev1.Node) string {
	return strings.Join(lo.FilterMap(node.Spec.Taints, func(taint corev1.Taint, _ int) (string, bool) {
		return taint.ToString(), taint.Effect == corev1.TaintEffectPreferNoSchedule
	}), " ")
}

func requestsOf(pod *corev1.Pod) corev1.ResourceList {
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
}

func cores(list corev1.ResourceList) float64 { return list.Cpu().AsApproximateFloat64() }

func gibibytes(list corev1.ResourceList) float64 {
	return list.Memory().AsApproximateFloat64() / (1 << 30)
}

func sizeOf(list corev1.ResourceList) string {
	return fmt.Sprintf("%.2f CPU, %.1f GiB", cores(list), gibibytes(list))
}

// next returns when the nodes are next listed, or the limit if that is sooner.
func (t *trace) next(limit time.Time) time.Time {
	if t.out == nil {
		return limit
	}
	return lo.Earliest(limit, start.Add(t.listed+time.Minute))
}

// listNodes writes a line for each node, once a minute.
func (t *trace) listNodes() {
	if t.out == nil || t.clock.Since(start) < t.listed+time.Minute {
		return
	}
	t.listed += time.Minute
	machines := store.All[*v1alpha1.Machine](t.store)
	slices.SortStableFunc(machines, func(a, b *v1alpha1.Machine) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	for _, m := range machines {
		t.printf("  node %s %-14s %s $%-8s %8s  %s",
			m.Name, m.Status.InstanceType, m.Status.Zone, m.Status.PricePerHour, t.ageOf(m), t.use(m))
	}
}

func (t *trace) use(m *v1alpha1.Machine) string {
	node := store.Named[*corev1.Node](t.store, m.Status.NodeName)
	if node == nil {
		return "no Node"
	}
	var cpu, memory float64
	owners := map[string]int{}
	for _, pod := range t.nodes.podsOn(node.Name) {
		if !kubelet.Finished(pod) {
			cpu, memory = cpu+cores(requestsOf(pod)), memory+gibibytes(requestsOf(pod))
			owners[lo.FirstOrEmpty(pod.OwnerReferences).Kind]++
		}
	}
	taints := lo.Map(node.Spec.Taints, func(taint corev1.Taint, _ int) string { return taint.ToString() })
	room := node.Status.Allocatable
	return strings.TrimSpace(fmt.Sprintf("pods %3d, jobs %2d, CPU %3.0f%% of %5.1f, memory %3.0f%% of %5.1f  %s %s",
		lo.Sum(lo.Values(owners))-owners["DaemonSet"], owners["Job"], 100*cpu/cores(room), cores(room),
		100*memory/gibibytes(room), gibibytes(room), strings.Join(taints, " "), node.Annotations[v1alpha1.AnnotationVerdict]))
}
