package settings

import (
	"k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/component-base/featuregate"
)

// The feature gates. Each is off by default, since it needs more IAM permissions.
const (
	// MachinePools runs Auto Scaling groups.
	MachinePools featuregate.Feature = "MachinePools"
	// ManagedMachinePools runs EKS managed node groups.
	ManagedMachinePools featuregate.Feature = "ManagedMachinePools"
	// MachinePoolMachines keeps a Machine for every instance of either kind of pool, and not only while the pool shrinks.
	MachinePoolMachines featuregate.Feature = "MachinePoolMachines"
	// FargateProfiles runs Fargate profiles.
	FargateProfiles featuregate.Feature = "FargateProfiles"
	// ManageIAMRoles creates the role of a node group or Fargate profile that names none.
	ManageIAMRoles featuregate.Feature = "ManageIAMRoles"
)

// Gates lists the feature gates.
func Gates() []featuregate.Feature {
	return []featuregate.Feature{MachinePools, ManagedMachinePools, MachinePoolMachines, FargateProfiles, ManageIAMRoles}
}

// NewGates returns the feature gates, all off.
func NewGates() featuregate.MutableFeatureGate {
	gates := featuregate.NewFeatureGate()
	for _, gate := range Gates() {
		runtime.Must(gates.Add(map[featuregate.Feature]featuregate.FeatureSpec{gate: {PreRelease: featuregate.Alpha}}))
	}
	return gates
}
