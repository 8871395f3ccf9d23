package disruption

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/internal/fingerprint"
)

// Fingerprint records the settings that a Provisioner's nodes are built from, to tell later whether they have drifted.
func Fingerprint(provisioner *v1alpha1.Provisioner) string { return fingerprint.Of(provisioner.Spec) }

// blueprint is what a Provisioner would launch today.
type blueprint struct {
	*cluster.NodeSource
	fingerprint string
	// changed holds the outcome for each stored fingerprint, since most nodes share a few.
	changed map[string][]string
	offered map[offer]bool
	// defaults are what the requirements mean where they are silent.
	defaults []v1alpha1.Requirement
}

// offer identifies an offering within a Menu.
type offer struct {
	instanceType, zone string
	capacityType       v1alpha1.CapacityType
}

func offerOf(node *cluster.Node) offer {
	status := &node.Machine.Status
	return offer{status.InstanceType, status.Zone, status.CapacityType}
}

func newBlueprint(supplier *cluster.NodeSource) *blueprint {
	b := &blueprint{NodeSource: supplier, fingerprint: Fingerprint(supplier.Provisioner), changed: map[string][]string{}}
	for _, silent := range []v1alpha1.Requirement{
		{Key: corev1.LabelArchStable, Operator: v1alpha1.OpNotIn, Values: []string{"arm64"}},
		{Key: v1alpha1.LabelCapacityType, Operator: v1alpha1.OpNotIn, Values: []string{string(v1alpha1.Spot)}},
	} {
		if !slices.ContainsFunc(supplier.Provisioner.Spec.Requirements, func(r v1alpha1.Requirement) bool { return cluster.CanonicalLabel(r.Key) == silent.Key }) {
			b.defaults = append(b.defaults, silent)
		}
	}
	return b
}

// drift says how a node differs from the blueprint, and is empty when it does not.
func (b *blueprint) drift(node *cluster.Node) string {
	stored := node.Machine.Spec.Fingerprint
	changed, known := b.changed[stored]
	if !known {
		changed = fingerprint.Changed(stored, b.fingerprint)
		b.changed[stored] = changed
	}
	if len(changed) > 0 {
		return strings.Join(changed, ", ") + " changed"
	}
	if drift := b.requirementDrift(node); drift != "" {
		return drift
	}
	return b.cloudDrift(node)
}

func (b *blueprint) requirementDrift(node *cluster.Node) string {
	for _, requirements := range [][]v1alpha1.Requirement{b.Provisioner.Spec.Requirements, b.defaults} {
		for _, requirement := range requirements {
			key := cluster.CanonicalLabel(requirement.Key)
			value, present := node.Labels[key]
			if !requirement.Allows(value, present) && !b.wouldLaunchAgain(node, key) {
				return fmt.Sprintf("the requirements no longer allow %s=%s", key, value)
			}
		}
	}
	return ""
}

// wouldLaunchAgain reports whether a replacement could differ from the requirements on this key just as the
// node does. To call that drift would replace the node for ever.
func (b *blueprint) wouldLaunchAgain(node *cluster.Node, key string) bool {
	if choice, isCustom := lo.Find(b.CustomLabels, func(choice cluster.CustomLabel) bool { return choice.Key == key }); isCustom {
		return len(choice.Values) == 0 && !node.Labels.Has(key)
	}
	if b.offered == nil {
		b.offered = lo.SliceToMap(b.Offerings, func(o cluster.Offering) (offer, bool) {
			return offer{o.Type.Name, o.Zone, o.CapacityType}, true
		})
	}
	return b.offered[offerOf(node)]
}

// cloudDrift compares only what is known on both sides, so a failed look-up drifts nothing.
func (b *blueprint) cloudDrift(node *cluster.Node) string {
	has, wants := node.Machine.Status, b.Provisioner.Status.Resolved
	if has.ImageID != "" && node.Type != nil {
		if image, found := catalog.ImageFor(node.Type, wants.AMIs); found && image.ID != has.ImageID {
			return fmt.Sprintf("its image is %s, and %s is now selected", has.ImageID, image.ID)
		}
	}
	isItsSubnet := func(subnet v1alpha1.Subnet) bool { return subnet.ID == has.SubnetID }
	if has.SubnetID != "" && len(wants.Subnets) > 0 && !slices.ContainsFunc(wants.Subnets, isItsSubnet) {
		return fmt.Sprintf("its subnet %s is no longer selected", has.SubnetID)
	}
	// An instance outlasts its reservation, and is then billed in full while plans still take it to be paid for.
	reservation := node.Machine.Spec.CapacityReservation
	isItsReservation := func(r v1alpha1.CapacityReservation) bool { return r.ID == reservation }
	if reservation != "" && len(wants.Subnets) > 0 && !slices.ContainsFunc(wants.CapacityReservations, isItsReservation) {
		return fmt.Sprintf("its capacity reservation %s has ended or is no longer selected", reservation)
	}
	if len(has.SecurityGroups) > 0 && len(wants.SecurityGroups) > 0 && !lo.ElementsMatch(has.SecurityGroups, wants.SecurityGroups) {
		return "the selected security groups are now " + strings.Join(wants.SecurityGroups, ", ")
	}
	return ""
}
