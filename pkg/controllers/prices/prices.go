// Package prices keeps the catalog of instance types and prices fresh.
package prices

import (
	"context"
	"fmt"
	"time"

	"github.com/fleetwright/fleetwright/internal/loop"
	"github.com/fleetwright/fleetwright/pkg/cloud"
)

const (
	interval = 5 * time.Minute
	// timeout allows for the many pages of the first load.
	timeout = 3 * time.Minute
)

// New returns the loop that loads the catalog. After an error, the last good one stays in use.
func New(env loop.Env, provider cloud.Provider) loop.Loop {
	loaded := env.Metrics.Gauge("catalog_refresh_timestamp_seconds", "When instance types and prices were last loaded.")
	var source string
	return loop.Loop{Name: "prices", Pass: func(ctx context.Context) (time.Duration, error) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		current, err := provider.Catalog(ctx)
		if err != nil {
			return 0, fmt.Errorf("loading instance types and prices: %w", err)
		}
		env.State.SetCatalog(current)
		if first := source == ""; first || !current.Stale { // The first load starts the series, so that its age can raise an alert.
			loaded.WithLabelValues().Set(float64(env.Clock.Now().Unix()))
		}
		if current.PriceSource != source {
			source = current.PriceSource
			env.Log.Info("Loaded the catalog", "region", current.Region, "types", len(current.Types), "prices", source)
		}
		return interval, nil
	}}
}
