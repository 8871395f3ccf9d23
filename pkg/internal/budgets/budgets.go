// Package budgets reads disruption budgets: whether their schedules are valid, and how many nodes they let go at a given time.
package budgets

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // The controller's image has no time zone files.

	"github.com/robfig/cron/v3"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

// ProvisionerPath is the field that holds a Provisioner's budgets. Messages name a budget by such a path.
const ProvisionerPath = "spec.disruption.budgets"

// Validate finds the invalid schedules and time zones that the API server's schema cannot. The error names each field.
func Validate(all []v1alpha1.Budget, path string) error {
	var problems []error
	for i, budget := range all {
		if _, err := windowOf(budget); err != nil {
			problems = append(problems, fmt.Errorf("%s[%d].%w", path, i, err))
		}
	}
	return errors.Join(problems...)
}

// window is the times at which a budget applies.
type window struct {
	starts cron.Schedule
	zone   *time.Location
	length time.Duration
}

// windowOf returns nil for a budget that always applies.
func windowOf(budget v1alpha1.Budget) (*window, error) {
	if budget.Schedule == "" {
		return nil, nil
	}
	zone, err := time.LoadLocation(budget.TimeZone)
	if err != nil || zone == time.Local {
		return nil, fmt.Errorf("timeZone: %q is not an IANA time zone", budget.TimeZone)
	}
	length, _ := budget.Duration.Get()
	if length <= 0 {
		return nil, fmt.Errorf("duration: %q is not a length of time above zero", budget.Duration)
	}
	// The prefix keeps the parser from reading a zone, or panicking over one, in the user's text.
	starts, err := cron.ParseStandard("TZ=UTC " + budget.Schedule)
	if err != nil {
		return nil, fmt.Errorf("schedule: %w", err)
	}
	fields, isCalendar := starts.(*cron.SpecSchedule)
	if !isCalendar || starts.Next(time.Unix(0, 0)).IsZero() {
		return nil, fmt.Errorf("schedule: %q names no time on the calendar", budget.Schedule)
	}
	fields.Location = zone
	return &window{starts: fields, zone: zone, length: length}, nil
}

// at reports whether the window is open, and when that may next change.
func (w *window) at(now time.Time) (open bool, until time.Time) {
	start := w.starts.Next(now.Add(-w.length).In(w.zone))
	if start.IsZero() || start.After(now) {
		return false, start
	}
	return true, start.Add(w.length)
}

// Budget is a budget that applies at present, with any percentage turned into a number of nodes.
type Budget struct {
	Nodes int
	// Name identifies the budget in a message.
	Name    string
	reasons []v1alpha1.DisruptionReason
}

// Active holds the budgets that apply at present.
type Active struct {
	applying []Budget
	// Until is when a schedule next opens or closes, and zero if none will.
	Until time.Time
}

// At returns the budgets that apply to a number of nodes at a time. An invalid budget always applies, to be safe.
func At(all []v1alpha1.Budget, path string, nodes int, now time.Time) (active Active) {
	for i, budget := range all {
		name := fmt.Sprintf("%s[%d] (nodes: %s)", path, i, budget.Nodes)
		switch window, err := windowOf(budget); {
		case err != nil:
			name += fmt.Sprintf(", which always applies because of its invalid %v,", err)
		case window != nil:
			open, until := window.at(now)
			if !until.IsZero() && (active.Until.IsZero() || until.Before(active.Until)) {
				active.Until = until
			}
			if !open {
				continue
			}
		}
		allowed := int(math.Ceil(Amount(budget.Nodes, float64(nodes))))
		active.applying = append(active.applying, Budget{Nodes: allowed, Name: name, reasons: budget.Reasons})
	}
	return active
}

// Strictest returns the budget that lets the fewest nodes go for a reason. If none applies, any number may go.
func (a Active) Strictest(reason v1alpha1.DisruptionReason) Budget {
	lowest := Budget{Nodes: math.MaxInt32}
	for _, budget := range a.applying {
		if budget.Nodes < lowest.Nodes && (len(budget.reasons) == 0 || slices.Contains(budget.reasons, reason)) {
			lowest = budget
		}
	}
	return lowest
}

// Amount reads a number, or a percentage of a whole. The schema admits nothing else, and unset is 0.
func Amount(text string, whole float64) float64 {
	number, isPercentage := strings.CutSuffix(text, "%")
	value, _ := strconv.ParseFloat(number, 64)
	if isPercentage {
		return value * whole / 100
	}
	return value
}
