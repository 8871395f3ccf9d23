package disruption

import (
	"math"
	"time"
)

// RecentEvictions returns a count of consolidation's evictions as it stands after some time, for Snapshot.RecentEvictions.
func RecentEvictions(count float64, elapsed time.Duration) float64 {
	return count * math.Exp2(-elapsed.Hours()/evictionHalfLife.Hours())
}

// evictionMarkup multiplies the price of an eviction after there have been many. Where demand swings all day, each saving is soon
// undone by a launch, and at a fixed price the same pods would be moved again and again. The markup leaves only the moves that
// save the most for each eviction.
func (d *decider) evictionMarkup() float64 {
	pods := 0
	for node := range d.snapshot.Machines() {
		pods += node.MovingPods()
	}
	times := d.snapshot.RecentEvictions / (doublingEvictions * float64(max(pods, minPodsForMarkup)))
	markup := min(1+times*times, maxMarkup)
	if markup > noticeableMarkup {
		d.recheckAt(d.snapshot.Now.Add(evictionHalfLife / 8))
	}
	return markup
}
