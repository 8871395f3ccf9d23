//go:build !race

package campaign

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"
)

// TestASeedRepeats allows one run in three to differ. Goroutines that start together draw random names before their first
// call, and on a busy machine Go may preempt one just there. Under the race detector it shuffles them on purpose.
func TestASeedRepeats(t *testing.T) {
	for seed := *firstSeed; seed <= *firstSeed+*seeds/50; seed++ {
		tell := func() (story []string) {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				w := newWorld(t, seed, noMutation)
				w.play()
				story = slices.Clone(w.timeline)
			})
			return story
		}
		first, second := tell(), tell()
		if slices.Equal(first, second) {
			continue
		}
		difference := lo.Ellipsis(cmp.Diff(first, second), 3000)
		t.Logf("two runs of seed %d differ:\n%s", seed, difference)
		if third := tell(); !slices.Equal(third, first) && !slices.Equal(third, second) {
			t.Errorf("a third run of seed %d differs from both", seed)
		}
	}
}
