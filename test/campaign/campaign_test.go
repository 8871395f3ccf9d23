package campaign

import (
	"flag"
	"fmt"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"
)

var (
	seeds     = flag.Uint64("seeds", 8, "how many seeds the campaign runs")
	firstSeed = flag.Uint64("first", 1, "the first of them")
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(1000) // The heap is tiny, and collecting it would take a third of the time.
	m.Run()
}

// enoughSeeds meet everything, the rarest faults too.
const enoughSeeds = 500

// TestCampaign logs, with -v, how often each fault struck and each promise was put to the test.
func TestCampaign(t *testing.T) {
	total := tally{}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := newWorld(t, seed, intact)
			if broken := w.play(); broken != nil {
				t.Errorf("it should hold that %s, but %s. The story ends:\n%s", broken.promise, broken.detail, strings.Join(lo.Subset(w.story, -25, 25), "\n"))
			}
			total.add(w)
		})
	}
	t.Log(total)
	if missed := lo.Filter(everything, func(what happening, _ int) bool { return total[what].times == 0 }); *seeds >= enoughSeeds && len(missed) > 0 {
		t.Errorf("no seed met %q", missed)
	}
}

// In seed 161 a spread and its PodDisruptionBudget lock a drain. In the others a pool's node takes pods before the cache
// shows it, or while its instance is being ended.
func TestSeedsThatOnceFailed(t *testing.T) {
	for _, seed := range []uint64{161, 219, 233, 407, 589, 735} {
		if broken := newWorld(t, seed, intact).play(); broken != nil {
			t.Errorf("seed %d: it should hold that %s, but %s", seed, broken.promise, broken.detail)
		}
	}
}

func TestASeedRepeats(t *testing.T) {
	for seed := *firstSeed; seed <= *firstSeed+*seeds/50; seed++ {
		story := func() []string {
			w := newWorld(t, seed, intact)
			w.play()
			return w.story
		}
		if difference := cmp.Diff(story(), story()); difference != "" {
			t.Errorf("two runs of seed %d differ:\n%s", seed, lo.Ellipsis(difference, 3000))
		}
	}
}

func TestTheCampaignNoticesABrokenSafeguard(t *testing.T) {
	for name, c := range map[string]struct {
		sabotage sabotage
		want     promise
	}{
		"client token": {freshTokens, oneMachineEach},
		"budgets":      {noBudgets, nodeBudgets},
		"limits":       {noLimits, limitsHold},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(20) {
				if broken := newWorld(t, seed+1, c.sabotage).play(); broken != nil && broken.promise == c.want {
					t.Logf("seed %d: %s", seed+1, broken.detail)
					return
				}
			}
			t.Errorf("no seed broke the promise that %s", c.want)
		})
	}
}
