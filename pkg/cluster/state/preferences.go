package state

import (
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// kube-scheduler places a pod within milliseconds, so the fill order can give way only to a preference that is known beforehand.
const (
	// jobPreferenceLife is how long a Job's preference outlasts its pods. It covers a daily CronJob.
	jobPreferenceLife = 25 * time.Hour
	// maxUnusedPreferences bounds those, since each Job may have a preference of its own.
	maxUnusedPreferences = 100
)

// preferenceTable counts the pods and templates that have each preferred node affinity.
type preferenceTable struct {
	byKey map[string]*preferenceEntry
	// unused holds the entries whose Jobs have all ended, the earliest first.
	unused []*preferenceEntry
	// sorted is nil while it has to be derived again.
	sorted  []*cluster.Needs
	encoder cluster.ShapeEncoder
}

type preferenceEntry struct {
	key   string
	rules *cluster.Needs
	users int
	ofJob bool
	// until is set by the first Snapshot that finds it unused.
	until time.Time
}

func (t *preferenceTable) followPod(old, next *cluster.Pod) Change {
	needsOf := func(pod *cluster.Pod) *cluster.Needs {
		if pod == nil || cluster.PreferredNodeTerms(pod.Shape.Affinity) == nil || pod.BelongsToNode() {
			return nil
		}
		return pod.Shape.Needs
	}
	return t.replace(needsOf(old), needsOf(next), next != nil && next.IsJob())
}

func (t *preferenceTable) followTemplate(old, next *podTemplate) Change {
	needsOf := func(template *podTemplate) *cluster.Needs {
		if template == nil || cluster.PreferredNodeTerms(template.Spec.Affinity) == nil {
			return nil
		}
		return new(cluster.NeedsOf(&corev1.Pod{Spec: template.Spec}))
	}
	return t.replace(needsOf(old), needsOf(next), false)
}

// replace moves a user from one entry to another. Either may be nil. It reports a change only for a preference that is new.
func (t *preferenceTable) replace(old, next *cluster.Needs, ofJob bool) (change Change) {
	if old == next {
		return 0
	}
	if entry := t.entryFor(next); entry != nil {
		if t.byKey[entry.key] == nil {
			t.byKey[entry.key], t.sorted, change = entry, nil, Other
		}
		if entry.users == 0 {
			t.unused, entry.until = lo.Without(t.unused, entry), time.Time{}
		}
		entry.users++
		entry.ofJob = entry.ofJob || ofJob
	}
	if entry := t.entryFor(old); entry != nil {
		switch entry.users--; {
		case entry.users > 0:
		case entry.ofJob:
			t.unused = append(t.unused, entry)
		default:
			t.forget(entry)
		}
	}
	return change
}

// entryFor returns the entry for the rules about nodes among some needs, or a new one. It returns nil if they have no preference.
func (t *preferenceTable) entryFor(needs *cluster.Needs) *preferenceEntry {
	if needs == nil || len(cluster.PreferredNodeTerms(needs.Affinity)) == 0 {
		return nil
	}
	rules := &cluster.Needs{
		NodeSelector: needs.NodeSelector, Tolerations: needs.Tolerations,
		Affinity: &corev1.Affinity{NodeAffinity: needs.Affinity.NodeAffinity},
	}
	key := string(t.encoder.Encode("", nil, rules).Key)
	if entry := t.byKey[key]; entry != nil {
		return entry
	}
	return &preferenceEntry{key: key, rules: rules.Clone()}
}

func (t *preferenceTable) forget(entry *preferenceEntry) {
	delete(t.byKey, entry.key)
	t.sorted = nil
}

func (t *preferenceTable) list(now time.Time) []*cluster.Needs {
	for _, entry := range t.unused {
		entry.until = lo.CoalesceOrEmpty(entry.until, now.Add(jobPreferenceLife))
	}
	for len(t.unused) > maxUnusedPreferences || (len(t.unused) > 0 && !now.Before(t.unused[0].until)) {
		t.forget(t.unused[0])
		t.unused = t.unused[1:]
	}
	if t.sorted == nil && len(t.byKey) > 0 {
		t.sorted = lo.Map(slices.Sorted(maps.Keys(t.byKey)), func(key string, _ int) *cluster.Needs { return t.byKey[key].rules })
	}
	return t.sorted
}
