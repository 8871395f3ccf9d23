package learning

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster/state/internal/collections"
)

// The bounds of status.learned.
const (
	maxRecordedProfiles = 200
	// maxRecordedBytes limits the facts of all profiles together. The profiles that were seen longest ago lose their
	// labels first, and then everything but their memory.
	maxRecordedBytes = 64 << 10
	maxDisputed      = 16
)

func profileFromStatus(stored v1alpha1.LearnedCapacity) *profile {
	prof := newProfile(stored.InstanceType, stored.ImageID, stored.Fingerprint)
	prof.disputed.Insert(stored.Disputed...)
	prof.settled = stored.Settled
	prof.unseenSince = lo.FromPtr(stored.UnseenSince).Time
	if bytes := catalog.ValueOf(corev1.ResourceMemory, stored.Memory); bytes > 0 {
		prof.facts[fact{kind: factMemory}] = factValue{amount: bytes}
	}
	for name, quantity := range stored.Allocatable {
		kind := factResource
		if slices.Contains(standardResources, name) {
			kind = factAllocatable
		}
		prof.facts[fact{kind, string(name)}] = factValue{amount: catalog.ValueOf(name, quantity)}
	}
	for driver, limit := range stored.VolumeLimits {
		prof.facts[fact{factVolumeLimit, driver}] = factValue{amount: int64(limit)}
	}
	for key, value := range stored.Labels {
		prof.facts[fact{factLabel, key}] = factValue{text: value}
	}
	for _, daemon := range stored.Daemons {
		kind := factOtherDaemon
		if daemon.Template != "" {
			kind = factDaemonSet
		}
		prof.facts[fact{kind, daemon.Name}] = factValue{text: daemon.Template, size: sizeOf(catalog.ResourcesOf(daemon.Requests))}
	}
	return prof
}

// toStatus converts profiles to status.learned, sorted by type and cut to its bounds.
func toStatus(profiles []*profile) []v1alpha1.LearnedCapacity {
	byRecency := slices.SortedStableFunc(slices.Values(profiles), func(a, b *profile) int {
		if a.unseenSince.IsZero() || b.unseenSince.IsZero() {
			return a.unseenSince.Compare(b.unseenSince)
		}
		return b.unseenSince.Compare(a.unseenSince)
	})
	var recorded []v1alpha1.LearnedCapacity
	left := maxRecordedBytes
	for _, prof := range byRecency[:min(len(byRecency), maxRecordedProfiles)] {
		stored := prof.toStatus()
		labelBytes, otherBytes := prof.statusBytes()
		if labelBytes+otherBytes > left {
			stored.Labels, stored.Disputed, stored.Settled = nil, nil, false
			labelBytes = 0
		}
		if otherBytes > left {
			stored.Allocatable, stored.VolumeLimits, stored.Daemons = nil, nil, nil
			otherBytes = 0
		}
		left -= labelBytes + otherBytes
		recorded = append(recorded, stored)
	}
	slices.SortFunc(recorded, func(a, b v1alpha1.LearnedCapacity) int { return cmp.Compare(a.InstanceType, b.InstanceType) })
	return recorded
}

// statusBytes estimates the size of a profile's facts as JSON.
func (prof *profile) statusBytes() (labelBytes, otherBytes int) {
	const labelOverhead, amountOverhead, daemonOverhead = 6, 20, 110
	for f, v := range prof.facts {
		switch f.kind {
		case factLabel:
			labelBytes += len(f.name) + len(v.text) + labelOverhead
		case factDaemonSet, factOtherDaemon:
			otherBytes += len(f.name) + daemonOverhead
		default:
			otherBytes += len(f.name) + amountOverhead
		}
	}
	for _, name := range prof.statusDisputes() {
		labelBytes += len(name) + labelOverhead
	}
	return labelBytes, otherBytes
}

func (prof *profile) statusDisputes() []string {
	if len(prof.disputed) == 0 {
		return nil
	}
	return sets.List(prof.disputed)[:min(len(prof.disputed), maxDisputed)]
}

func (prof *profile) toStatus() v1alpha1.LearnedCapacity {
	stored := v1alpha1.LearnedCapacity{
		InstanceType: prof.instanceType, ImageID: prof.image, Fingerprint: prof.fingerprint,
		Settled: prof.settled, Disputed: prof.statusDisputes(),
		Memory: *resource.NewQuantity(prof.facts[fact{kind: factMemory}].amount, resource.BinarySI),
	}
	if !prof.unseenSince.IsZero() {
		stored.UnseenSince = new(metav1.NewTime(prof.unseenSince))
	}
	var allocatable catalog.Resources
	for f, v := range prof.facts {
		switch f.kind {
		case factAllocatable, factResource:
			allocatable = allocatable.With(corev1.ResourceName(f.name), v.amount)
		case factVolumeLimit:
			stored.VolumeLimits = collections.WithEntry(stored.VolumeLimits, f.name, int32(v.amount))
		case factLabel:
			stored.Labels = collections.WithEntry(stored.Labels, f.name, v.text)
		case factDaemonSet, factOtherDaemon:
			daemon := v1alpha1.LearnedDaemon{Name: f.name, Template: v.text, Requests: listOrNil(v.size.requests())}
			stored.Daemons = append(stored.Daemons, daemon)
		}
	}
	stored.Allocatable = listOrNil(allocatable)
	slices.SortFunc(stored.Daemons, func(a, b v1alpha1.LearnedDaemon) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Template, b.Template))
	})
	return stored
}

// listOrNil returns nil for an empty list, as the API server does, so that an unchanged status compares as equal.
func listOrNil(resources catalog.Resources) corev1.ResourceList {
	if list := resources.List(); len(list) > 0 {
		return list
	}
	return nil
}
