package assume

import (
	"strings"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/devices"
	"github.com/fleetwright/fleetwright/pkg/manifest"
)

// assumeDevices adds what a driver's chart would install, for files that have only the claims. A cluster shows what it has.
func (in *Input) assumeDevices() {
	if in.hasLive {
		return
	}
	classes := lo.KeyBy(list[*resourcev1.DeviceClass](in), (*resourcev1.DeviceClass).GetName)
	var assumed, wanted []string
	for _, name := range in.claimedClasses() {
		if class := devices.WellKnownClass(name); class != nil && classes[name] == nil {
			in.set.Add(class)
			assumed = append(assumed, name)
		}
	}
	if len(assumed) > 0 {
		in.note("The input lacks these DeviceClasses, so they are taken to be as their drivers install them: %s.",
			strings.Join(assumed, ", "))
	}
	for class := range manifest.All[*resourcev1.DeviceClass](in.set) {
		wanted = append(wanted, devices.DriverSelectedBy(class))
	}
	if len(wanted) > 0 {
		in.assumeDrivers(lo.Uniq(lo.Compact(wanted)))
	}
}

// assumeDrivers takes some drivers to be installed, unless the input shows where they run. An export of DaemonSets shows that.
func (in *Input) assumeDrivers(wanted []string) {
	published := list[*resourcev1.ResourceSlice](in)
	for _, slice := range published {
		wanted = lo.Without(wanted, slice.Spec.Driver)
	}
	for daemonSet := range manifest.All[*appsv1.DaemonSet](in.set) {
		wanted = lo.Without(wanted, state.DeviceDriverOf(daemonSet))
		if daemonSet.UID != "" {
			wanted = nil
		}
	}
	if in.drivers = wanted; len(wanted) > 0 {
		in.note("The input has no DaemonSet or ResourceSlice of these drivers, "+
			"so they are taken to run on every node with their hardware: %s.", strings.Join(wanted, ", "))
	}
	if in.lacksSlices = len(published) == 0; in.lacksSlices && len(list[*corev1.Node](in)) > 0 {
		in.note("The input has no ResourceSlices, so each node is taken to have the devices of its instance type.")
	}
}

// claimedClasses returns the names of the classes that claims and their templates ask for.
func (in *Input) claimedClasses() (names []string) {
	add := func(spec resourcev1.ResourceClaimSpec) {
		for _, request := range spec.Devices.Requests {
			names = append(names, lo.FromPtr(request.Exactly).DeviceClassName)
			for _, alternative := range request.FirstAvailable {
				names = append(names, alternative.DeviceClassName)
			}
		}
	}
	for claim := range manifest.All[*resourcev1.ResourceClaim](in.set) {
		add(claim.Spec)
	}
	for template := range manifest.All[*resourcev1.ResourceClaimTemplate](in.set) {
		add(template.Spec.Spec)
	}
	return lo.Uniq(names)
}

// decidesDevices reports whether an object bears on which devices a new node is predicted to have.
func decidesDevices(object manifest.Object) bool {
	switch object := object.(type) {
	case *resourcev1.DeviceClass, *resourcev1.DeviceTaintRule:
		return true
	case *appsv1.DaemonSet:
		return state.DeviceDriverOf(object) != "" || state.DiscoversFeatures(object.Name)
	default:
		return false
	}
}
