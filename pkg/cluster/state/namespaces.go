package state

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/cluster/state/internal/collections"
)

type namespaceTable struct {
	objects collections.Store[*corev1.Namespace]
	// built is nil when it is out of date.
	built map[string]labels.Set
}

func (t *namespaceTable) apply(namespace *corev1.Namespace, gone bool) Change {
	old := t.objects.Apply(namespace, gone)
	if !gone && old != nil && maps.Equal(old.Labels, namespace.Labels) {
		return 0
	}
	t.built = nil
	return Other
}

// labels returns each namespace's labels. It includes namespaces that only pods name, because files often omit the
// objects.
func (t *namespaceTable) labels(shapes *shapeTable) map[string]labels.Set {
	if t.built != nil && !shapes.namespacesChanged {
		return t.built
	}
	t.built, shapes.namespacesChanged = map[string]labels.Set{}, false
	for name := range shapes.namespaces {
		t.built[name] = labels.Set{corev1.LabelMetadataName: name}
	}
	for _, namespace := range t.objects {
		t.built[namespace.Name] = labels.Merge(namespace.Labels, labels.Set{corev1.LabelMetadataName: namespace.Name})
	}
	return t.built
}
