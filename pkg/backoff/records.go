package backoff

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// Evaluation is what is to be saved. The records go first: judging a Machine again changes nothing, so a crash
// between the two loses no failure and counts none twice.
type Evaluation struct {
	// Updates has an entry for each Supplier whose records have changed.
	Updates []Update
	// Outcomes are for the Machines whose launch has just been judged.
	Outcomes []Outcome
	// Next is when the passing of time alone may change the judgement. It is zero when it never will.
	Next time.Time
}

// Update is a Supplier's new status.fruitless.
type Update struct {
	Source  *cluster.NodeSource
	Records []v1alpha1.Fruitless
	// Failed are those of the records that have just counted a failure.
	Failed []v1alpha1.Fruitless
}

// Outcome is a Machine's condition Fruitful.
type Outcome struct {
	Machine   *v1alpha1.Machine
	Condition metav1.Condition
}

// HasFailures reports whether it holds back anything new.
func (e *Evaluation) HasFailures() bool {
	return slices.ContainsFunc(e.Updates, func(update Update) bool { return len(update.Failed) > 0 || update.beginsProbes() })
}

// beginsProbes is also true when a second Machine of one attempt has failed, which adds nothing to the count.
func (u Update) beginsProbes() bool {
	probed := func(records []v1alpha1.Fruitless) []string {
		return lo.FilterMap(records, func(record v1alpha1.Fruitless, _ int) (string, bool) { return record.Subject, record.Probing })
	}
	return !lo.Every(probed(u.Source.Fruitless()), probed(u.Records))
}

// A table is a working copy of one Supplier's records.
type recordSet struct {
	source   *cluster.NodeSource
	settings string
	now      time.Time
	records  []*v1alpha1.Fruitless
	failed   sets.Set[*v1alpha1.Fruitless]
}

// recordSets holds a table for each Supplier, in the snapshot's order.
type recordSets []*recordSet

func newRecordSets(snapshot *cluster.Snapshot) recordSets {
	return lo.Map(snapshot.NodeSources, func(source *cluster.NodeSource, _ int) *recordSet {
		t := &recordSet{source: source, settings: settingsHash(source), now: snapshot.Now.Truncate(time.Second)}
		t.failed = sets.New[*v1alpha1.Fruitless]()
		for _, record := range source.Fruitless() {
			t.records = append(t.records, record.DeepCopy())
		}
		return t
	})
}

// of returns nil when the Supplier has gone.
func (all recordSets) of(source string) *recordSet {
	return lo.FindOrElse(all, nil, func(t *recordSet) bool { return t.source.Name == source })
}

func (all recordSets) evaluation() *Evaluation {
	evaluation := &Evaluation{}
	for _, t := range all {
		slices.SortFunc(t.records, func(a, b *v1alpha1.Fruitless) int {
			return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Subject, b.Subject))
		})
		update := Update{Source: t.source}
		for _, record := range t.records {
			update.Records = append(update.Records, *record)
			if t.failed.Has(record) {
				update.Failed = append(update.Failed, *record)
			}
		}
		if !equality.Semantic.DeepEqual(update.Records, t.source.Fruitless()) {
			evaluation.Updates = append(evaluation.Updates, update)
		}
	}
	// Counting a failure ends the wait for its probe, so the pause that it sets under other Suppliers is saved first.
	slices.SortStableFunc(evaluation.Updates, func(a, b Update) int { return cmp.Compare(len(a.Failed), len(b.Failed)) })
	return evaluation
}

func (t *recordSet) find(kind v1alpha1.FruitlessKind, subject string) *v1alpha1.Fruitless {
	return lo.FindOrElse(t.records, nil, func(record *v1alpha1.Fruitless) bool { return record.Kind == kind && record.Subject == subject })
}

// findOrAdd finds a record or adds it, if need be in place of the one of its kind whose pause ends first.
func (t *recordSet) findOrAdd(kind v1alpha1.FruitlessKind, subject string) *v1alpha1.Fruitless {
	if record := t.find(kind, subject); record != nil {
		return record
	}
	alike := lo.Filter(t.records, func(record *v1alpha1.Fruitless, _ int) bool { return record.Kind == kind })
	if len(alike) >= maxRecords {
		alike = lo.Without(alike, t.find(kind, v1alpha1.AllWorkloads))
		t.remove(slices.MinFunc(alike, func(a, b *v1alpha1.Fruitless) int { return a.Until.Compare(b.Until.Time) }))
	}
	record := &v1alpha1.Fruitless{Kind: kind, Subject: subject}
	t.records = append(t.records, record)
	return record
}

func (t *recordSet) remove(record *v1alpha1.Fruitless) { t.records = lo.Without(t.records, record) }

// A failure is one fruitless attempt.
type failure struct {
	// by names the Machine or the action.
	by, variant, message string
	// count is the number of failures in a row, with this one.
	count int32
	until time.Time
}

func (t *recordSet) fail(record *v1alpha1.Fruitless, f failure) {
	record.Failures, record.Last, record.Settings = f.count, f.by, t.settings
	record.Until = metav1.NewTime(lo.Latest(f.until, t.now))
	record.Message = lo.Ellipsis(f.message, maxMessageLength)
	if f.variant != "" && !covers(record, f.variant) {
		record.Variants = append(record.Variants, f.variant)
	}
	t.failed.Insert(record)
}

// expire forgets old records. It ends each pause whose settings have changed,
// but keeps its count, so that a change which cures nothing costs one attempt.
func (t *recordSet) expire() (next time.Time) {
	// A workload that shares the pause of all has no turn of its own to keep its record fresh.
	allUntil := lo.FromPtr(t.find(v1alpha1.FruitlessLaunch, v1alpha1.AllWorkloads)).Until.Time
	expiry := func(record *v1alpha1.Fruitless) time.Time {
		if record.Shared {
			return lo.Latest(record.Until.Time, allUntil).Add(forgetAfter)
		}
		return record.Until.Add(forgetAfter)
	}
	t.records = slices.DeleteFunc(t.records, func(record *v1alpha1.Fruitless) bool { return !expiry(record).After(t.now) })
	for _, record := range t.records {
		if record.Settings != t.settings {
			record.Settings, record.Until = t.settings, metav1.NewTime(lo.Earliest(record.Until.Time, t.now))
		}
		next = earliest(next, expiry(record))
	}
	return next
}

// earliest takes the zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}
