package campaign

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/samber/lo"
)

var (
	seeds     = flag.Uint64("seeds", 8, "how many seeds the campaign runs")
	firstSeed = flag.Uint64("first", 1, "the first of them")
)

// enoughSeeds meet everything, the rarest faults too.
const enoughSeeds = 500

// TestCampaign logs, with -v, how often each fault struck and each promise was put to the test.
func TestCampaign(t *testing.T) {
	total := tally{}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := newWorld(t, seed, intact)
			if broken := w.play(); broken != nil {
				ending := strings.Join(lo.Subset(w.story, -25, 25), "\n")
				t.Errorf("it should hold that %s, but %s. The story ends:\n%s", broken.promise, broken.detail, ending)
			}
			total.add(w)
		})
	}
	t.Log(total)
	if missed := lo.Filter(everything, func(what happening, _ int) bool { return total[what].times == 0 }); *seeds >= enoughSeeds && len(missed) > 0 {
		t.Errorf("no seed met %q", missed)
	}
}
