package history

import (
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// Filter selects the records that match all of its fields. A field that is not set matches any.
type Filter struct {
	Namespace string
	// Pod is NAME or NAMESPACE/NAME.
	Pod string
	// Workload is NAME, KIND/NAME, NAMESPACE/NAME or NAMESPACE/KIND/NAME.
	Workload string
	// Node is the name of a Node or a Machine, or an instance's id.
	Node  string
	Until time.Time
}

// Select returns the records that a filter matches.
func (l *Log) Select(f Filter) []Record {
	machines := map[string]bool{} // Only a Machine's own records have its instance's id.
	for _, record := range l.Records {
		if f.Node != "" && record.InstanceID == f.Node {
			machines[record.Machine] = true
		}
	}
	return lo.Filter(l.Records, func(r Record, _ int) bool {
		_, podName, _ := strings.Cut(r.Pod, "/")
		return (f.Until.IsZero() || !r.Time.After(f.Until)) &&
			(f.Node == "" || f.Node == r.Node || f.Node == r.Machine || machines[r.Machine]) &&
			(f.Pod == "" || f.Pod == r.Pod || f.Pod == podName) &&
			(f.Namespace == "" && f.Workload == "" || slices.ContainsFunc(r.Workloads, f.matchesWorkload))
	})
}

func (f Filter) matchesWorkload(w Workload) bool {
	if f.Namespace != "" && f.Namespace != w.Namespace {
		return false
	}
	cronJob, hasCronJob := cluster.WorkloadKey(w).CronJob()
	return f.Workload == "" || w.isNamed(f.Workload) || (hasCronJob && Workload(cronJob).isNamed(f.Workload))
}

func (w Workload) isNamed(text string) bool {
	switch parts := strings.Split(text, "/"); {
	case parts[len(parts)-1] != w.Name:
		return false
	case len(parts) == 1:
		return true
	case len(parts) == 2:
		return parts[0] == w.Namespace || w.isKind(parts[0])
	default:
		return len(parts) == 3 && parts[0] == w.Namespace && w.isKind(parts[1])
	}
}

// shortKinds are kubectl's.
var shortKinds = map[string]string{"Deployment": "deploy", "StatefulSet": "sts", "DaemonSet": "ds", "ReplicaSet": "rs", "CronJob": "cj"}

// isKind takes a kind as kubectl does: in any case, singular, plural or short, and with or without its group.
func (w Workload) isKind(text string) bool {
	text, _, _ = strings.Cut(text, ".")
	return text != "" && (strings.EqualFold(text, w.Kind) || strings.EqualFold(text, w.Kind+"s") || text == shortKinds[w.Kind])
}
