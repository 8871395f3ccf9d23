package e2e

import (
	"errors"
	"testing"
	"time"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	"github.com/fleetwright/fleetwright/test/e2e/harness"
)

func TestALateLabelAndADeviceAreRememberedWithNoNodeLeft(t *testing.T) {
	const label, device = "example.org/ready", "example.org/dongle"
	env := harness.Own(t, harness.Options{})
	env.Inject(fault.Fault{Kind: fault.LateLabel, Label: label + "=yes", Delay: 4 * time.Second})
	env.Inject(fault.Fault{Kind: fault.ExtraResource, Capacity: device + "=3"})
	provisioner := env.Provisioner(`
requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [c5.large, c5.xlarge]}]
disruption: {consolidateAfter: 0s}`)
	env.Create(harness.Deployment("plain", 1, "1", "1Gi"))
	env.Eventually("the label is recorded", func() error {
		if err := env.Get(provisioner.Name, provisioner); err != nil {
			return err
		}
		if learned := provisioner.Status.Learned; len(learned) == 0 || learned[0].Labels[label] == "" {
			return errors.New("it is not in status.learned")
		}
		return nil
	})
	env.Scale("plain", 0)
	env.AwaitSize(0)
	env.RestartController()

	env.Create(harness.Deployment("choosy", 1, "3", "1Gi", harness.Selecting(label, "yes"), harness.Requesting(device, "1")))
	env.AwaitRunning(1)
	env.Must(launchCountIs(env, 2)())
}
