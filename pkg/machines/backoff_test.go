package machines_test

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/machines"
)

func TestBackoffDoublesOnceARoundUpToItsCap(t *testing.T) {
	provisioner, now := &v1alpha1.Provisioner{}, time.Unix(1e9, 0)
	var pauses []float64
	for range 8 {
		failed := &v1alpha1.Machine{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(now)}}
		now = now.Add(time.Minute)
		for range 3 {
			machines.BackOff(provisioner, failed, "no Node", now)
		}
		pauses = append(pauses, provisioner.Status.Backoff.Until.Sub(now).Seconds())
		now = provisioner.Status.Backoff.Until.Time
	}
	if want := []float64{10, 20, 40, 80, 160, 320, 600, 600}; !slices.Equal(pauses, want) {
		t.Errorf("paused for %v seconds, want %v", pauses, want)
	}
}
