package delivery

import (
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fleetwright/fleetwright/pkg/settings"
	build "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func TestBindingsThatOnlyFailDoNotHoldANodeForEver(t *testing.T) {
	down := apierrors.NewServiceUnavailable("a webhook is down")
	for name, test := range map[string]struct {
		inTurn []error
		every  time.Duration
		opens  bool
	}{
		"errors":                {[]error{down}, 30 * time.Second, true},
		"throttling":            {[]error{apierrors.NewTooManyRequests("", 1)}, 3 * time.Second, true},
		"errors and bindings":   {[]error{down, down, nil}, 30 * time.Second, false},
		"errors that are apart": {[]error{down}, 2 * time.Minute, false},
		"lost races":            {[]error{errTaken}, 3 * time.Second, false},
	} {
		snapshot, failed := build.Snapshot(held("a", build.ZoneA, 0).Awaiting(web(), 1), web()), newFailures()
		for i := 0; snapshot.Now.Before(build.Now.Add(5 * time.Minute)); i++ {
			failed.note(snapshot.Pending[0], test.inTurn[i%len(test.inTurn)], snapshot.Now)
			snapshot.Now = snapshot.Now.Add(test.every)
			failed.expire(snapshot.Now)
		}
		if opens := len(decide(snapshot, settings.Default(), failed, time.Time{}).open) == 1; opens != test.opens {
			t.Errorf("%s: the node opens: %t, want %t", name, opens, test.opens)
		}
	}
}
