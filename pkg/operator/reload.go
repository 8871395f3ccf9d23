package operator

import (
	"context"
	"log/slog"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/fleetwright/fleetwright/pkg/settings"
)

// liveSettings are the flags, as overridden by the ConfigMap.
type liveSettings struct {
	flags   settings.Settings
	current atomic.Pointer[settings.Settings]
}

func newLiveSettings(flags settings.Settings) *liveSettings {
	live := &liveSettings{flags: flags}
	live.current.Store(&flags)
	return live
}

func (l *liveSettings) get() settings.Settings { return *l.current.Load() }

// Level makes the log follow the settings.
func (l *liveSettings) Level() slog.Level { return l.current.Load().LogLevel }

// load keeps the last good settings after a bad edit. When the ConfigMap is first seen there are none yet, so its valid keys
// apply: one typing error must not also drop a limit or a dry run.
func (l *liveSettings) load(configMap *corev1.ConfigMap, first bool) error {
	loaded, err := l.flags.With(configMap)
	if err == nil || first {
		l.current.Store(&loaded)
	}
	return err
}

func (r *runner) watchSettings(ctx context.Context, m manager.Manager, live *liveSettings) error {
	return r.watch(ctx, m, &corev1.ConfigMap{}, func(before, after client.Object) {
		configMap, exists := after.(*corev1.ConfigMap)
		if !exists {
			configMap = &corev1.ConfigMap{}
		}
		err := live.load(configMap, before == nil)
		r.process.SettingsLoaded(err)
		switch {
		case err == nil:
			r.env.Log.Info("Loaded the settings", "overrides", configMap.Data)
		case before == nil:
			r.reportInvalidSettings(configMap, "Leaving out the invalid settings", err)
		default:
			r.reportInvalidSettings(configMap, "Keeping the last good settings", err)
		}
		r.wakeAll()
	})
}

func (r *runner) reportInvalidSettings(configMap *corev1.ConfigMap, outcome string, err error) {
	r.env.Log.Error(err, outcome, "configMap", client.ObjectKeyFromObject(configMap).String())
	r.env.Events.Eventf(configMap, corev1.EventTypeWarning, "InvalidSettings", "%s: %v", outcome, err)
}
