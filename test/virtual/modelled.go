package virtual

import (
	"fmt"
	"slices"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/test/fixtures/day"
)

// checkModelled refuses a day that the model of Kubernetes would play wrongly.
func checkModelled(d *day.Day) error {
	seen := sets.Set[string]{}
	for _, object := range d.Objects {
		key := fmt.Sprintf("%T %s", object, object.GetName())
		if seen.Has(key) {
			return fmt.Errorf("two objects of one kind are named %s, and the virtual cluster tells no namespaces apart", object.GetName())
		}
		seen.Insert(key)
	}
	jobs := lo.FilterMap(d.Events, func(e day.Event, _ int) (client.Object, bool) { return e.Job, e.Job != nil })
	for _, object := range slices.Concat(d.Objects, jobs) {
		if field := unmodelledField(object); field != "" {
			return fmt.Errorf("%s sets %s, which the virtual cluster does not model", object.GetName(), field)
		}
	}
	return nil
}

func unmodelledField(object client.Object) string {
	var pod corev1.PodSpec
	switch object := object.(type) {
	case *appsv1.Deployment:
		if object.Spec.MinReadySeconds > 0 {
			return "minReadySeconds"
		}
		pod = object.Spec.Template.Spec
	case *appsv1.DaemonSet:
		pod = object.Spec.Template.Spec
	case *batchv1.Job:
		pod = object.Spec.Template.Spec
	}
	hasHostPort := func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.HostPort != 0 })
	}
	switch {
	case pod.PriorityClassName != "":
		return "priorityClassName"
	case slices.ContainsFunc(pod.Containers, hasHostPort):
		return "hostPort"
	case slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil }):
		return "a volume claim"
	}
	return ""
}
