//go:build soak

package e2e

import (
	"errors"
	"flag"
	"fmt"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/disruption"
	"github.com/fleetwright/fleetwright/test/e2e/harness"
	"github.com/fleetwright/fleetwright/test/fixtures/workloads"
)

// Once a node has been unchanged for ten minutes, its evictions are priced at what its pods' room costs, so a node that costs more
// than twice that goes. Smaller savings take hours: the tests of the same name in pkg/disruption hold the final bill within 5%.
const settledMultiple = 2

var settleQuiet = flag.Duration("settle-quiet", 11*time.Minute, "how long nothing may be disrupted for the bill to count as settled")

// consolidationRun measures how the bill of a workload comes to rest.
type consolidationRun struct {
	*harness.Env
	t        *testing.T
	workload *workloads.Workload
}

// newConsolidationRun starts a sandbox with a workload's Provisioners and DaemonSets.
func newConsolidationRun(t *testing.T, pods int) consolidationRun {
	s := consolidationRun{harness.Own(t, harness.Options{Alone: true, BootDelay: 2 * time.Second}), t, services(pods)}
	for _, provisioner := range s.workload.Provisioners {
		provisioner.Spec.Disruption.ConsolidateAfter = "5s"
		provisioner.Spec.Disruption.Budgets = []v1alpha1.Budget{{Nodes: "100%"}}
	}
	createCopies(s.Env, s.workload.Provisioners...)
	createCopies(s.Env, s.workload.DaemonSets...)
	return s
}

func (s consolidationRun) allRun() error {
	return harness.Count("running pods", s.Running(), podCount(s.workload))
}

// sumOf adds up the series of a scrape whose start matches a pattern.
func sumOf(pattern, scrape string) float64 {
	matches := regexp.MustCompile(`(?m)^`+pattern+`\S* (\S+)$`).FindAllStringSubmatch(scrape, -1)
	return lo.SumBy(matches, func(match []string) float64 { return lo.Must(strconv.ParseFloat(match[1], 64)) })
}

// disruptionSummary sums up what disruption has done since the sandbox started.
func disruptionSummary(env *harness.Env) string {
	scrape := env.Metrics()
	total := func(series string) float64 { return sumOf("fleetwright_disruption_"+series, scrape) }
	return fmt.Sprintf("%.0f evictions in %.0f actions, %.0f actions undone, %.0f relaunches, %d launches", total("pods_total"),
		total(`actions_total\{outcome="completed"`), total(`actions_total\{outcome="undone"`),
		total("relaunches_total"), len(env.Launched()))
}

// measure waits for the last disruption, which must come within the limit, and compares the bill with a fresh plan.
func (s consolidationRun) measure(limit time.Duration) {
	fresh := freshPlan(s.workload).Price
	start, last := time.Now(), time.Now()
	var bill float64
	s.EventuallyWithin(limit+*settleQuiet, "disruption has stopped", func() error {
		busy := lo.ContainsBy(s.Machines(), func(m v1alpha1.Machine) bool {
			return m.Status.Disruption != nil || !m.Is(v1alpha1.ConditionDelivered) ||
				lo.FromPtr(m.Status.Verdict).Reason == string(disruption.BackingOff)
		})
		if now := s.Bill(); busy || now != bill {
			if now != bill {
				s.t.Logf("%4.0fs: $%.3f an hour on %d instances", time.Since(start).Seconds(), now, len(s.Instances()))
			}
			last, bill = time.Now(), now
		}
		return lo.Validate(time.Since(last) > *settleQuiet, "the bill is $%.3f", bill)
	})
	s.t.Logf("settled after %.0fs at $%.3f an hour, %+.1f%% on a fresh plan's $%.3f; in all: %s",
		last.Sub(start).Seconds(), bill, 100*(bill/fresh-1), fresh, disruptionSummary(s.Env))
	s.Must(errors.Join(s.allRun(),
		lo.Validate(bill <= fresh*settledMultiple, "the bill is over %d times a fresh plan's", settledMultiple)))
}

func TestTheBillSettlesAfterACut(t *testing.T) {
	s := newConsolidationRun(t, 500)
	createCopies(s.Env, s.workload.Deployments...)
	s.EventuallyWithin(3*time.Minute, "the pods run", s.allRun)
	t.Logf("before the cut: %s", disruptionSummary(s.Env))
	for _, deployment := range s.workload.Deployments {
		*deployment.Spec.Replicas = (*deployment.Spec.Replicas + 2) / 3
		s.Scale(deployment.Name, int(*deployment.Spec.Replicas))
	}
	s.measure(25 * time.Minute)
}

func TestTheBillSettlesAfterATrickle(t *testing.T) {
	const perPod = 25 * time.Millisecond
	s := newConsolidationRun(t, 5000)
	for _, deployment := range s.workload.Deployments {
		createCopies(s.Env, deployment)
		time.Sleep(time.Duration(*deployment.Spec.Replicas) * perPod)
	}
	s.measure(35 * time.Minute)
}
