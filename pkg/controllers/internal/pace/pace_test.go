package pace

import (
	"testing"
	"time"
)

func TestGapsGrowForOneKeyAndStartOverAfterQuiet(t *testing.T) {
	pacer, now := New[string](time.Second, 4*time.Second), time.Unix(1e9, 0)
	for _, want := range []time.Duration{1, 2, 4, 4} {
		want *= time.Second
		if got := pacer.Next("failing", now); got != want || pacer.Remaining("failing", now) != want {
			t.Fatalf("gap = %s, want %s", got, want)
		}
		if wait := pacer.Remaining("other", now); wait != 0 {
			t.Fatalf("another key waits %s", wait)
		}
		now = now.Add(want)
	}
	now = now.Add(5 * time.Second)
	if pacer.Next("other", now); len(pacer.gaps) != 1 {
		t.Errorf("%d keys are kept, want only the recent one", len(pacer.gaps))
	}
	if got := pacer.Next("failing", now); got != time.Second {
		t.Errorf("gap after a quiet spell = %s, want 1s", got)
	}
}
