package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/test/e2e/harness"
)

func runOnAGrownVolume(t *testing.T, family, device string) {
	env := harness.Shared(t)
	env.Create(harness.Deployment("build", 1, "1", "1Gi", harness.Requesting(corev1.ResourceEphemeralStorage, "200Gi")))
	env.Provisioner("provider: {amiFamily: " + family + "}")
	env.AwaitRunning(1)
	env.Must(harness.Count("launches", len(env.Launched()), 1))
	env.Must(harness.Count("GiB on the Machine", int(env.Machines()[0].Spec.DiskSize), 240))
	env.Must(harness.Count("GiB on the instance", env.Launched()[0].VolumeGiB[device], 240))
}

func TestTheRootVolumeGrowsForAPod(t *testing.T) { runOnAGrownVolume(t, "AL2023", "/dev/xvda") }

func TestBottlerocketsDataVolumeGrowsForAPod(t *testing.T) {
	runOnAGrownVolume(t, "Bottlerocket", "/dev/xvdb")
}
