package pace

import (
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"
)

func TestGapsGrowForOneKeyAndStartOverAfterQuiet(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Unix(1e9, 0))
	pacer := New[string](clock, time.Second, 4*time.Second)
	for _, want := range []time.Duration{1, 2, 4, 4} {
		want *= time.Second
		if got := pacer.Next("failing"); got != want || pacer.Remaining("failing") != want {
			t.Fatalf("gap = %s, want %s", got, want)
		}
		if wait := pacer.Remaining("other"); wait != 0 {
			t.Fatalf("another key waits %s", wait)
		}
		clock.Step(want)
	}
	clock.Step(5 * time.Second)
	pacer.Next("other")
	if len(pacer.ends) != 1 {
		t.Errorf("%d keys are kept, want only the recent one", len(pacer.ends))
	}
	if got := pacer.Next("failing"); got != time.Second {
		t.Errorf("gap after a quiet spell = %s, want 1s", got)
	}
}
