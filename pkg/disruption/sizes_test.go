package disruption_test

import (
	"testing"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func TestNoNodeGoesForItsSizeOrItsDisk(t *testing.T) {
	anyType := unbudgeted("default").With(func(p *v1alpha1.Provisioner) { p.Spec.Requirements = nil })
	withDisk := func(gib int32) MachineBuilder {
		return Machine("a", "c5.4xlarge", ZoneA).With(func(m *v1alpha1.Machine) { m.Spec.DiskSize = gib })
	}
	stays := map[string]string{"a": "NothingCheaper"}
	run(t, map[string]scenario{
		"over the cap": {
			objects:  objects{unbudgeted("default"), Machine("a", "c5.24xlarge", ZoneA), running("a", "15", "15", "15", "15", "15", "15")},
			verdicts: stays,
		},
		"high-memory, and not named": {
			objects: objects{anyType, Machine("a", "x2iedn.xlarge", ZoneA), Pod("cache").Requests("1", "110Gi").On("a").Replicas(1)},
		},
		"with a smaller disk than it would get": {
			objects: objects{unbudgeted("default"), withDisk(0), running("a", "15")}, verdicts: stays,
		},
		"with a larger disk than it needs": {
			objects: objects{unbudgeted("default"), withDisk(3840), running("a", "15")}, verdicts: stays,
		},
	})
}
