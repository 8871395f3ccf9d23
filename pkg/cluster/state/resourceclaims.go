package state

import (
	"maps"
	"reflect"

	"github.com/samber/lo"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/cluster/state/internal/collections"
	"github.com/fleetwright/fleetwright/pkg/devices"
)

// resourceClaimTable holds the ResourceClaims, their templates and the DeviceClasses.
type resourceClaimTable struct {
	claims    collections.Store[*resourcev1.ResourceClaim]
	templates collections.Store[*resourcev1.ResourceClaimTemplate]
	classes   collections.Store[*resourcev1.DeviceClass]
	// resolved follows from the classes, and published from everything. Each is nil once it is out of date.
	resolved  *devices.Classes
	published *cluster.ResourceClaims
}

func (t *resourceClaimTable) applyClaim(claim *resourcev1.ResourceClaim, gone bool) Change {
	t.claims.Apply(claim, gone)
	t.published = nil
	return PendingPods | BoundPods
}

func (t *resourceClaimTable) applyTemplate(template *resourcev1.ResourceClaimTemplate, gone bool) Change {
	t.templates.Apply(template, gone)
	t.published = nil
	return PendingPods | Other
}

func (s *Cache) applyDeviceClass(class *resourcev1.DeviceClass, gone bool) Change {
	t := &s.resourceClaims
	if old := t.classes.Apply(class, gone); !gone && old != nil && old != class && reflect.DeepEqual(old.Spec, class.Spec) {
		return 0
	}
	t.resolved, t.published = nil, nil
	s.stale |= staleOfferings | staleAllNodes
	return PendingPods | NodeSources | Other
}

func (t *resourceClaimTable) deviceClasses() *devices.Classes {
	if t.resolved == nil {
		t.resolved = devices.NewClasses(lo.Values(t.classes)...)
	}
	return t.resolved
}

func (t *resourceClaimTable) list() *cluster.ResourceClaims {
	if t.published == nil && len(t.claims)+len(t.templates)+len(t.classes) > 0 {
		t.published = cluster.NewResourceClaims(t.deviceClasses(), maps.Clone(t.claims), maps.Clone(t.templates))
	}
	return t.published
}
