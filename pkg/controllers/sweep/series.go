package sweep

import (
	"time"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// seriesLinger lets the last counts of a deleted Provisioner or pool be scraped.
const seriesLinger = 10 * time.Minute

// sweepSeries drops those counts, so that names which come and go do not add up.
func (s *sweeper) sweepSeries(snapshot *cluster.Snapshot) {
	for _, supplier := range snapshot.NodeSources {
		s.lastSeen[supplier.Name] = snapshot.Now
	}
	for node := range snapshot.Machines() {
		s.lastSeen[node.Source] = snapshot.Now
	}
	for name, seen := range s.lastSeen {
		if snapshot.Now.Sub(seen) > seriesLinger {
			s.Metrics.DropCounts("provisioner", name)
			delete(s.lastSeen, name)
		}
	}
}
