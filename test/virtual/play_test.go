package virtual_test

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/fleetwright/fleetwright/test/fixtures/day"
	"github.com/fleetwright/fleetwright/test/virtual"
)

func load(t *testing.T, spec string) *day.Day {
	t.Helper()
	d, err := day.Load(spec)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// playSafely checks what must hold on any day.
func playSafely(t *testing.T, d *day.Day) virtual.Outcome {
	t.Helper()
	o, err := virtual.Play(t.Context(), d, virtual.Options{Seed: 1})
	if err != nil {
		t.Fatal(err)
	}
	day.WriteTable(t.Output(), []day.Result{o.Result})
	if o.Outages > 0 || o.JobsKilled > 0 || len(o.Stuck) > 0 || o.RunningPods == 0 {
		t.Errorf("%d outages and %d Jobs killed; %.0f pods ran, and these never did: %v", o.Outages, o.JobsKilled, o.RunningPods, o.Stuck)
	}
	for _, l := range o.Loops {
		if l.Failures > 0 {
			t.Errorf("%d passes of %s failed", l.Failures, l.Name)
		}
	}
	return o
}

func TestAShortDayRunsEveryPodAndHarmsNone(t *testing.T) {
	playSafely(t, load(t, "services:seed=1,length=10m"))
}

func TestADayThatIsNotModelledIsRefused(t *testing.T) {
	d := load(t, "services:seed=1,length=10m")
	for _, object := range d.Objects {
		if deployment, isDeployment := object.(*appsv1.Deployment); isDeployment {
			deployment.Spec.Template.Spec.PriorityClassName = "high"
		}
	}
	if _, err := virtual.Play(t.Context(), d, virtual.Options{}); err == nil || !strings.Contains(err.Error(), "priorityClassName") {
		t.Errorf("got %v, want an error that names the field", err)
	}
}
