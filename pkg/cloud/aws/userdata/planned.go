package userdata

import "fmt"

// plannedSetting is a kubelet setting that plans depend on. User data must not set one: either the node would differ
// from its plan, or the user's value would be silently dropped.
type plannedSetting struct {
	// config, flag and bottlerocket are its names in the kubelet's file, on its command line and in Bottlerocket.
	config, flag, bottlerocket string
	// field is where it belongs.
	field string
}

var plannedSettings = []plannedSetting{
	{"maxPods", "--max-pods", "max-pods", "kubelet.maxPods"},
	{"podsPerCore", "--pods-per-core", "pods-per-core", "kubelet.podsPerCore"},
	{"kubeReserved", "--kube-reserved", "kube-reserved", "kubelet.kubeReserved"},
	{"systemReserved", "--system-reserved", "system-reserved", "kubelet.systemReserved"},
	{"reservedSystemCPUs", "--reserved-cpus", "reserved-cpus", "kubelet.systemReserved"},
	{"evictionHard", "--eviction-hard", "eviction-hard", "kubelet.evictionHard"},
	{"registerWithTaints", "--register-with-taints", "node-taints", "taints or spec.startupTaints"},
}

func misplaced(setting, field string) error {
	return fmt.Errorf("it sets %s, which would make nodes differ from their plan: set spec.%s instead", setting, field)
}
