package sweep

import (
	"time"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// seriesRetention lets the last counts of a deleted Provisioner or pool be scraped.
const seriesRetention = 10 * time.Minute

// dropOldSeries drops the counters of deleted sources, so that short-lived names do not pile up.
func (c *controller) dropOldSeries(snapshot *cluster.Snapshot) {
	for _, source := range snapshot.NodeSources {
		c.lastSeen[source.Name] = snapshot.Now
	}
	for node := range snapshot.Machines() {
		c.lastSeen[node.Source] = snapshot.Now
	}
	for name, seen := range c.lastSeen {
		if snapshot.Now.Sub(seen) > seriesRetention {
			c.Metrics.DropCounts("provisioner", name)
			delete(c.lastSeen, name)
		}
	}
}
