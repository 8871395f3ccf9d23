package loop_test

import (
	"testing"

	"k8s.io/utils/clock"

	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/settings"
)

func TestPlansKnowWhenBindingIsTurnedOff(t *testing.T) {
	for _, binding := range []bool{true, false} {
		env := loop.Env{
			State: state.NewCache(state.Options{}), Clock: clock.RealClock{},
			Settings: func() settings.Settings { return settings.Settings{PodBinding: binding} },
		}
		if got := env.Snapshot().Policy.NoBinding; got == binding {
			t.Errorf("with --pod-binding=%t, NoBinding is %t", binding, got)
		}
	}
}
