package catalog

import (
	"regexp"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

// ResourceWindowsAddress is a pod's IP address on a Windows node. EKS adds it to the node, and a request for it to the pod.
const ResourceWindowsAddress corev1.ResourceName = "vpc.amazonaws.com/PrivateIPv4Address"

const (
	// WindowsLicence is what AWS adds to the price of most types for Windows, in dollars for each vCPU and hour.
	WindowsLicence = 0.046
	// windowsDiskGiB is the size of the Windows images' root volume.
	windowsDiskGiB = 50
	// leastWindowsMiB leaves some room for pods after the reservations.
	leastWindowsMiB = 4096
)

// windowsFamily returns the row of ImageFamilies for one release of Windows Server Core.
func windowsFamily(name v1alpha1.AMIFamily, build string) *ImageFamily {
	year := strings.TrimPrefix(string(name), "Windows")
	return &ImageFamily{
		Name: name, KarpenterName: string(name), Alias: "windows" + year, UserData: PowerShellUserData, WindowsBuild: build,
		ReservedMiB: 512,
		Volumes:     []Volume{{otherRootDevice, windowsDiskGiB}},
		PodDevice:   otherRootDevice,
		// EKS supports no Windows on the first six, and EC2 sells none on the others.
		CannotBootOn: strings.Fields("c3 c4 d2 i2 m4 r3 dl1 dl2q f1 f2 hpc6a p4d p4de p5 p5e p5en p6-b200 p6-b300 vt1"),
		Builds:       []ImageBuild{{Architecture: "amd64", AMIType: "WINDOWS_CORE_" + year + "_x86_64"}},

		LatestParameter: "/aws/service/ami-windows-latest/Windows_Server-" + year + "-English-Core-EKS_Optimized-{kubernetes}/image_id",
		ImageName:       regexp.MustCompile(`^Windows_Server-` + year + `-English-(?:Core|Full)-EKS_Optimized-()`),
	}
}

// IsWindows reports whether the family's nodes run Windows.
func (f *ImageFamily) IsWindows() bool { return f.WindowsBuild != "" }

// IsWindows reports whether nodes with these settings run Windows.
func IsWindows(provider v1alpha1.Provider) bool { return FamilyOf(provider.AMIFamily).IsWindows() }

// Labels returns those by which a Windows family's nodes differ from Linux ones. It returns nil for Linux.
func (f *ImageFamily) Labels() labels.Set {
	if !f.IsWindows() {
		return nil
	}
	return labels.Set{corev1.LabelOSStable: string(corev1.Windows), corev1.LabelWindowsBuild: f.WindowsBuild}
}

// FamilyOfBuild returns the Windows family with this value of node.kubernetes.io/windows-build, or nil.
func FamilyOfBuild(build string) *ImageFamily {
	return lo.FindOrElse(ImageFamilies, nil, func(f *ImageFamily) bool { return f.IsWindows() && f.WindowsBuild == build })
}

// OS returns the operating system that the type's prices are for.
func (t *InstanceType) OS() corev1.OSName {
	if t.Windows {
		return corev1.Windows
	}
	return corev1.Linux
}

func (t *InstanceType) runsWindows() bool {
	return t.Arch == "amd64" && t.MemoryMiB >= leastWindowsMiB && t.NeuronCount == 0 && !t.NoWindows
}

// ForWindows returns a copy of the type that has the prices for Windows. An unknown price is estimated as the Linux price plus the
// usual licence, which spot does not discount.
func (t *InstanceType) ForWindows() *InstanceType {
	licence := WindowsLicence * float64(t.VCPU)
	if quotedInYuan(lo.FirstOrEmpty(t.Zones)) {
		licence *= yuanPerDollar
	}
	windows := *t
	windows.Windows = true
	windows.OnDemand, windows.Estimated = t.WindowsOnDemand, t.Dedicated
	if t.WindowsOnDemand == 0 && t.OnDemand > 0 {
		windows.OnDemand, windows.Estimated = roundPrice(t.OnDemand+licence), true
	}
	windows.Spot, windows.SpotEstimated = t.WindowsSpot, t.Dedicated
	if t.WindowsSpot == nil {
		windows.Spot = lo.MapValues(t.Spot, func(linux float64, _ string) float64 { return roundPrice(linux + licence) })
		windows.SpotEstimated = true
	}
	return &windows
}

// PricedFor returns one of a catalog's types at its prices for a tenancy and an operating system. It is nil for a nil type.
func (t *InstanceType) PricedFor(tenancy v1alpha1.Tenancy, windows bool) *InstanceType {
	if t != nil && tenancy == v1alpha1.TenancyDedicated {
		t = t.ForDedicated()
	}
	if t != nil && windows {
		t = t.ForWindows()
	}
	return t
}

// TypeOn returns the type with this name, at its prices for a node with these labels, or nil.
func (c *Catalog) TypeOn(name string, nodeLabels map[string]string) *InstanceType {
	return c.Type(name).PricedFor(v1alpha1.TenancyOf(nodeLabels), v1alpha1.IsWindows(nodeLabels))
}

// HasWindowsPrices reports whether any of AWS's on-demand prices for Windows is known.
func (c *Catalog) HasWindowsPrices() bool {
	return lo.SomeBy(c.Types, func(t *InstanceType) bool { return t.WindowsOnDemand > 0 })
}

// windowsAddresses is how many pods of a Windows node can have an address. All come from its first network interface.
func windowsAddresses(t *InstanceType, network v1alpha1.Network) int {
	addresses := max(0, t.IPv4PerENI-1)
	if network.PrefixDelegation && t.Nitro() {
		return addresses * addressesPerPrefix
	}
	return addresses
}

// WindowsMemoryFloor is the hard eviction threshold for memory on Windows, unless the user sets one. It is the kubelet's default.
const WindowsMemoryFloor = 500 * mib

// windowsSystemReserved is what Windows itself takes. It kills no process to free memory, so without this a full node would page.
var windowsSystemReserved = corev1.ResourceList{
	corev1.ResourceMemory:           resource.MustParse("1536Mi"),
	corev1.ResourceEphemeralStorage: resource.MustParse("20Gi"),
}

// withWindowsReserved returns the stated systemReserved, with what Windows needs where nothing is stated.
func withWindowsReserved(setup Setup) corev1.ResourceList {
	if IsWindows(setup.Provider) {
		return lo.Assign(windowsSystemReserved, setup.Kubelet.SystemReserved)
	}
	return setup.Kubelet.SystemReserved
}
