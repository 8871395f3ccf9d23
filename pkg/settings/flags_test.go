package settings_test

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/settings"
)

func TestConfigMapOverridesSettings(t *testing.T) {
	got, err := settings.Default().With(&corev1.ConfigMap{Data: map[string]string{
		"batch-idle": "250ms\r\n", "log-level": "debug", "cluster-limits": "cpu=100, nodes=3", "disruption-dry-run": "true",
	}})
	if err != nil {
		t.Fatal(err)
	}
	if got.BatchIdle != 250*time.Millisecond || got.LogLevel != slog.LevelDebug || !got.DisruptionDryRun ||
		got.Policy.Limits.Cpu().Value() != 100 || got.BatchMax != settings.Default().BatchMax {
		t.Errorf("got %+v", got)
	}
}

func TestEveryBadKeyIsNamedAndLeftOut(t *testing.T) {
	base := settings.Default()
	base.DisruptionDryRun = true
	bad := map[string]string{
		"batch-idel": "1s", "batch-max": "-1s", "hold-timeout": "2", "log-level": "loud", "cluster-limits": "cpus=4",
		"disruption-dry-run": "yes please", "pod-binding": "false",
	}
	got, err := base.With(&corev1.ConfigMap{Data: bad})
	for key := range bad {
		if err == nil || !strings.Contains(err.Error(), "data."+key) {
			t.Errorf("the error does not name %s: %v", key, err)
		}
	}
	if got.BatchMax != base.BatchMax || !got.DisruptionDryRun || !got.PodBinding {
		t.Errorf("a bad value was applied: %+v", got)
	}
}
