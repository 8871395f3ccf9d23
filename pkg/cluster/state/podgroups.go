package state

import (
	"maps"

	"github.com/samber/lo"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state/internal/collections"
)

// podGroupTable holds the PodGroups.
type podGroupTable struct {
	byName map[types.NamespacedName]*cluster.PodGroup
	// published is the copy that Snapshots share. It is nil once that is out of date.
	published map[types.NamespacedName]*cluster.PodGroup
}

func (t *podGroupTable) apply(object *schedulingv1beta1.PodGroup, gone bool) Change {
	name, spec := collections.NameOf(object), &object.Spec
	next := cluster.PodGroup{
		NamespacedName:    name,
		Created:           object.CreationTimestamp.Time,
		MinCount:          int(lo.FromPtr(spec.SchedulingPolicy.Gang).MinCount),
		TopologyKey:       lo.FirstOrEmpty(lo.FromPtr(spec.SchedulingConstraints).Topology).Key,
		DisruptedTogether: lo.FromPtr(spec.DisruptionMode).All != nil,
	}
	switch {
	case gone:
		delete(t.byName, name)
	case next == lo.FromPtr(t.byName[name]):
		return 0
	default:
		t.byName = collections.WithEntry(t.byName, name, &next)
	}
	t.published = nil
	return PendingPods | Other // It decides whether its pending pods may get a node.
}

func (t *podGroupTable) list() map[types.NamespacedName]*cluster.PodGroup {
	if t.published == nil && len(t.byName) > 0 {
		t.published = maps.Clone(t.byName)
	}
	return t.published
}
