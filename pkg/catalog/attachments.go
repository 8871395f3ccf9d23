package catalog

import "github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"

// leastDedicatedLimit tells the two kinds of limit apart in a catalog that does not state them.
const leastDedicatedLimit = 32

// SharesAttachments reports whether each network interface beyond the first takes the place of an EBS volume. EC2 calls
// the limits of Xen types shared too, but interfaces do not count against those.
func (t *InstanceType) SharesAttachments() bool {
	if t.AttachmentLimitType == "" {
		return t.Nitro() && t.MaxEBSAttachments < leastDedicatedLimit
	}
	return t.Nitro() && t.AttachmentLimitType == "shared"
}

// VolumeLimit is how many EBS volumes pods can attach to a node that has only its first network interface.
func VolumeLimit(t *InstanceType, provider v1alpha1.Provider) int {
	own := len(provider.BlockDeviceMappings)
	if provider.AMIFamily == v1alpha1.Bottlerocket {
		own = max(own, 2)
	}
	return max(0, t.MaxEBSAttachments-max(own, 1))
}

// UsableVolumes is how many EBS volumes pods can still attach once the node is full of pods.
func UsableVolumes(t *InstanceType, setup Setup) int {
	limit := VolumeLimit(t, setup.Provider)
	if !t.SharesAttachments() {
		return limit
	}
	// The few types whose interfaces could take nearly every attachment are not bought to run hundreds of pods.
	return limit - min(interfacesInUse(t, setup)-1, limit*2/3)
}

// interfacesInUse is how many network interfaces a node has at its pod limit.
func interfacesInUse(t *InstanceType, setup Setup) int {
	network := setup.Provider.Network
	interfaces := int(network.ReservedENIs)
	if network.PodENIs && branchInterfaces()[t.Name] > 0 {
		interfaces++ // The trunk.
	}
	pods, addresses := MaxPods(t, setup), max(1, t.IPv4PerENI-1)
	switch {
	case setup.IPv6:
		interfaces++
	case network.PrefixDelegation: // The VPC CNI keeps one prefix spare.
		interfaces += ceilDiv(ceilDiv(pods, addressesPerPrefix)+1, addresses)
	default: // It keeps one interface spare.
		interfaces += ceilDiv(pods, addresses) + 1
	}
	return max(1, min(interfaces, t.MaxENIs))
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
