package disruption_test

import (
	"testing"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/disruption"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func TestARunningNodeOfARetiredFamilyDoesNotDrift(t *testing.T) {
	provisioner, machine := Provisioner("default"), Machine("old", "m3.medium", ZoneA)
	machine.Spec.Fingerprint = disruption.Fingerprint(provisioner.Provisioner)
	provisioner.Spec.Disruption.Consolidation = v1alpha1.ConsolidateWhenEmpty
	stays := scenario{verdicts: map[string]string{"old": "Policy"}}
	stays.check(t, Snapshot(provisioner, machine, running("old", "800m")))
}
