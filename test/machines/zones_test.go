package machines_test

import (
	"testing"
	"time"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

func TestAZoneWhoseNodeDoesNotJoinIsAvoidedOnlyIfAnotherWorks(t *testing.T) {
	for _, anotherWorks := range []bool{true, false} {
		r := newRig(t, withNodeLoops)
		r.settings.RegistrationTimeout = time.Minute
		if anotherWorks {
			r.addMachines("good", 1, func(spec *v1alpha1.MachineSpec) { spec.Candidates[0].Zones = []string{"us-east-1b"} })
			r.runBooting(30 * time.Second)
		}
		r.addMachines("lost", 1)
		r.run(90 * time.Second)
		shortages := r.state.Shortages(r.clock.Now())
		if avoided := len(shortages) == 1 && shortages[0].Scope.Zone == "us-east-1a"; avoided != anotherWorks {
			t.Errorf("with another zone working: %t, the shortages are %+v", anotherWorks, shortages)
		}
	}
}
