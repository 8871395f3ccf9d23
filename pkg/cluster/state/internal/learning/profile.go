package learning

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/internal/fingerprint"
	"github.com/fleetwright/fleetwright/pkg/internal/schedule"
)

// profileLifetime is how long a profile may restrict new nodes with no running node to confirm it. Without a limit, a
// wrong profile could prevent the very launch that would correct it.
const profileLifetime = 24 * time.Hour

// A profile is what one source's nodes of one type have shown. It is stored as a v1alpha1.LearnedCapacity.
type profile struct {
	instanceType, image, fingerprint string
	facts                            map[fact]factValue
	disputed                         sets.Set[string]
	settled                          bool
	unseenSince                      time.Time
}

func newProfile(instanceType, image, settings string) *profile {
	return &profile{
		instanceType: instanceType, image: image, fingerprint: settings, facts: map[fact]factValue{}, disputed: sets.Set[string]{},
	}
}

// A revision brings one source's profiles up to date.
type revision struct {
	learner     *Learner
	provisioner *v1alpha1.Provisioner
	// fingerprint is that of the settings that new nodes get.
	fingerprint string
	now         time.Time
	profiles    map[string]*profile
	// current holds, by type, the cohort with the image and settings that a new node would get. outdated holds the
	// largest of the other cohorts.
	current, outdated map[string]*cohort
	// templates holds the ID of each DaemonSet's template, by its daemonName.
	templates map[string]string
	// superseded holds the readings that nodes have contradicted, with the new value, or nil if the fact has gone.
	superseded map[reading]*factValue
}

// revise returns the source's profiles, sorted by type.
func (r *revision) revise() []*profile {
	for _, stored := range r.provisioner.Status.Learned {
		if r.profiles[stored.InstanceType] == nil || r.launchesImage(stored.InstanceType, stored.ImageID) {
			r.profiles[stored.InstanceType] = profileFromStatus(stored)
		}
	}
	// For a type with no profile, outdated nodes are the best guess there is.
	for name, group := range r.outdated {
		if r.profiles[name] == nil {
			r.profiles[name] = newProfile(name, group.image, group.fingerprint)
			r.applyCohort(r.profiles[name], group)
		}
	}
	for _, prof := range r.profiles {
		r.dropOutdated(prof)
	}
	for _, name := range slices.Sorted(maps.Keys(r.current)) {
		if r.profiles[name] == nil {
			r.profiles[name] = newProfile(name, r.imageOf(name), r.fingerprint)
		}
		r.applyCohort(r.profiles[name], r.current[name])
	}
	var profiles []*profile
	for _, name := range slices.Sorted(maps.Keys(r.profiles)) {
		prof := r.profiles[name]
		if r.current[name] == nil {
			r.ageUnseen(prof)
		}
		maps.DeleteFunc(prof.facts, r.isObsolete)
		if len(prof.facts) > 0 || prof.settled {
			profiles = append(profiles, prof)
		}
	}
	return profiles
}

func (l *Learner) newRevision(provisioner *v1alpha1.Provisioner, settings string, now time.Time) *revision {
	r := &revision{
		learner:     l,
		provisioner: provisioner,
		fingerprint: settings,
		now:         now,
		profiles:    map[string]*profile{},
		current:     map[string]*cohort{},
		outdated:    map[string]*cohort{},
		templates:   map[string]string{},
		superseded:  map[reading]*factValue{},
	}
	for _, daemon := range l.daemons {
		r.templates[daemonSetName(daemon)] = daemon.Shape.ID
	}
	for _, group := range l.cohorts {
		if group.source != provisioner.Name || group.instanceType == "" {
			continue
		}
		byType := r.outdated
		if r.launchesImage(group.instanceType, group.image) && len(fingerprint.Changed(group.fingerprint, settings)) == 0 {
			byType = r.current
		}
		if other := byType[group.instanceType]; other == nil || group.outnumbers(other) {
			byType[group.instanceType] = group
		}
	}
	return r
}

// imageOf is empty when the image of new nodes is unknown.
func (r *revision) imageOf(instanceType string) string {
	if t := r.learner.catalog.Type(instanceType); t != nil {
		return imageID(r.provisioner, t)
	}
	return ""
}

// launchesImage reports whether new nodes get this image. It is true if either image is unknown, so that a temporary
// failure to resolve images forgets nothing.
func (r *revision) launchesImage(instanceType, image string) bool {
	current := r.imageOf(instanceType)
	return current == "" || image == "" || image == current
}

// applyCohort confirms, changes or removes each fact of a profile. A fact that the cohort has no evidence on is kept.
func (r *revision) applyCohort(prof *profile, group *cohort) {
	loweredAt := prof.unseenSince
	prof.image = cmp.Or(group.image, prof.image)
	prof.settled = prof.settled || group.settled > 0
	prof.unseenSince = time.Time{}
	for f, old := range prof.facts {
		if group.histogramOf(f).total == 0 && group.lacking(f) > 0 {
			delete(prof.facts, f)
			r.superseded[reading{f, old}] = nil
		}
	}
	disputed := sets.Set[string]{}
	for f, h := range group.histograms {
		if h.total == 0 {
			continue
		}
		old, known := prof.facts[f]
		value, support := h.typical(f.kind)
		if f.kind == factAllocatable || f.kind == factVolumeLimit {
			value = r.loweredByNewNodes(prof, reading{f, value}, h, loweredAt)
		}
		switch {
		case f.optional() && !r.isSupported(prof, group, reading{f, value}, support):
			delete(prof.facts, f)
			disputed.Insert(f.name)
			if known {
				r.superseded[reading{f, old}] = nil
			}
			continue
		case f.kind == factDaemonSet && !known && r.learner.common.daemonSets[f.name] == nil:
			continue // It has its template's size everywhere.
		case f.kind == factDaemonSet:
			value.text = r.templates[f.name]
		case f.kind <= factAllocatable && known && isJustBelow(old, value):
			value = old
		}
		prof.facts[f] = value
		if known && old != value {
			r.superseded[reading{f, old}] = &value
		}
	}
	prof.disputed = disputed
}

// loweredByNewNodes lets recent nodes lower an amount, however many older nodes show more. A node that is too small is
// soon removed, so its amount stands for profileLifetime, or until a newer node shows more.
func (r *revision) loweredByNewNodes(prof *profile, typical reading, h *histogram, since time.Time) factValue {
	latest, seen := h.typicalOfRecent(typical.kind)
	if !seen && r.now.Before(since.Add(profileLifetime)) {
		latest, seen = prof.facts[typical.fact]
	}
	if !seen {
		return typical.value
	}
	largest := slices.MaxFunc(lo.Keys(h.votes), factValue.compare)
	if latest.amount < largest.amount && !isJustBelow(latest, largest) {
		prof.unseenSince = cmp.Or(since, r.now.Truncate(time.Second))
	}
	if latest.amount < typical.value.amount {
		return latest
	}
	return typical.value
}

// isSupported reports whether new nodes can be expected to have an optional fact. Most of the cohort must have it. A
// fact on just one node may have been added by hand, so the other types in its family are consulted too.
func (r *revision) isSupported(prof *profile, group *cohort, seen reading, support int) bool {
	if 2*support <= group.histogramOf(seen.fact).total+group.lacking(seen.fact) {
		return false
	}
	_, known := prof.facts[seen.fact]
	if support > 1 || known || isTiedToType(seen.fact) {
		return true
	}
	agreeing, lacking := 0, 0
	for name, other := range r.current {
		if name == group.instanceType || other.family() != group.family() {
			continue
		}
		lacking += other.lacking(seen.fact)
		if seen.kind == factLabel {
			agreeing += other.histogramOf(seen.fact).votes[seen.value]
		} else {
			agreeing += other.histogramOf(seen.fact).total
		}
	}
	return agreeing >= lacking && (agreeing > 0 || !prof.disputed.Has(seen.name))
}

// isTiedToType is true of network devices such as EFA and branch interfaces, which differ even within a family.
func isTiedToType(f fact) bool {
	return f.kind == factResource && strings.HasPrefix(f.name, "vpc.amazonaws.com/")
}

var storageFact = fact{factAllocatable, string(corev1.ResourceEphemeralStorage)}

// dropOutdated drops what a new image or new settings may have changed.
func (r *revision) dropOutdated(prof *profile) {
	if !r.launchesImage(prof.instanceType, prof.image) {
		maps.DeleteFunc(prof.facts, func(f fact, v factValue) bool { return f.kind <= factAllocatable && !r.isLargerDisk(prof, f, v) })
	}
	changed := fingerprint.Changed(prof.fingerprint, r.fingerprint)
	if len(changed) > 0 {
		r.dropRestrictions(prof)
	}
	if slices.Contains(changed, "spec.provider.blockDeviceMappings") || slices.Contains(changed, "spec.provider.instanceStorePolicy") {
		delete(prof.facts, storageFact)
	}
	userData := strings.ToLower(r.provisioner.Spec.Provider.UserData)
	if slices.Contains(changed, "spec.provider.userData") && !strings.Contains(userData, "huge") {
		maps.DeleteFunc(prof.facts, func(f fact, _ factValue) bool {
			return f.kind == factResource && catalog.IsHugePages(corev1.ResourceName(f.name))
		})
	}
	prof.image = cmp.Or(r.imageOf(prof.instanceType), prof.image)
	prof.fingerprint = r.fingerprint
}

// dropRestrictions drops every fact that could keep a pod from getting a node. Facts that offer more stay: one launch
// corrects them if they are wrong, and without them the pods that need them would get no node. Memory stays too, because
// it is fixed for a type and image.
func (r *revision) dropRestrictions(prof *profile) {
	maps.DeleteFunc(prof.facts, func(f fact, v factValue) bool {
		return f.kind != factMemory && f.kind != factResource && f.kind != factLabel && !r.isLargerDisk(prof, f, v)
	})
	prof.settled = false
}

func (r *revision) isLargerDisk(prof *profile, f fact, v factValue) bool {
	t := r.learner.catalog.Type(prof.instanceType)
	if f != storageFact || t == nil {
		return false
	}
	_, estimate := catalog.Size(t, SetupOf(r.provisioner))
	return v.amount > estimate.Storage
}

// ageUnseen updates a profile that has no running node. It takes over the corrections made to other types, because
// otherwise each type would need a launch to be corrected.
func (r *revision) ageUnseen(prof *profile) {
	for f, old := range prof.facts {
		switch next, superseded := r.superseded[reading{f, old}]; {
		case !superseded || f.kind <= factAllocatable || isTiedToType(f):
		case next == nil:
			delete(prof.facts, f)
		default:
			prof.facts[f] = *next
		}
	}
	if prof.unseenSince.IsZero() {
		prof.unseenSince = r.now.Truncate(time.Second)
	}
	if !r.now.Before(prof.unseenSince.Add(profileLifetime)) {
		r.dropRestrictions(prof)
	}
}

// isObsolete reports whether a fact is the size of a DaemonSet that has changed or gone, or a label that the source now
// sets.
func (r *revision) isObsolete(f fact, v factValue) bool {
	spec := &r.provisioner.Spec
	switch f.kind {
	case factDaemonSet:
		return v.text == "" || v.text != r.templates[f.name]
	case factLabel:
		_, given := spec.Labels[f.name]
		return given || slices.ContainsFunc(spec.Requirements, func(own v1alpha1.Requirement) bool { return own.Key == f.name })
	default:
		return false
	}
}

// nextExpiry returns when the next profile's lifetime ends, or zero if none will.
func nextExpiry(profiles []*profile, now time.Time) (next time.Time) {
	for _, prof := range profiles {
		if end := prof.unseenSince.Add(profileLifetime); end.After(now) {
			next = schedule.Sooner(next, end)
		}
	}
	return next
}
