// Package history is the record of launches, removals and evictions that is kept in the cluster. It makes no API call.
//
// Start with Record. machine.go and pod.go make records, and a Queue holds them until pkg/controllers/history stores them. An
// Index decides which HistorySegments that loop writes and deletes, and Read turns them back into records for the commands.
package history

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// Kind is what a Record tells of.
type Kind string

// The kinds of Record.
const (
	// Launch is a Machine getting its instance.
	Launch Kind = "Launch"
	// Removal is a Machine's deletion, with which its drain begins.
	Removal Kind = "Removal"
	// Release takes a pod from its ReplicaSet, and Restore gives it back.
	Release Kind = "Release"
	Restore Kind = "Restore"
	// Eviction removes a pod through the eviction API, and Deletion removes it whatever protects it.
	Eviction Kind = "Eviction"
	Deletion Kind = "Deletion"
	// Gap marks the time from which records were dropped, because too many were waiting to be stored.
	Gap Kind = "Gap"
)

// kindOrder sorts the records of one second.
var kindOrder = []Kind{Launch, Removal, Release, Restore, Eviction, Deletion, Gap}

// Record is one thing that the controller did. Its JSON is stored, so a key never changes its meaning.
type Record struct {
	// Time is in whole seconds.
	Time time.Time `json:"time"`
	Kind Kind      `json:"kind"`
	Cause

	// Node is empty for a Machine that had no Node yet.
	Node         string                `json:"node,omitempty"`
	Machine      string                `json:"machine,omitempty"`
	Provisioner  string                `json:"provisioner,omitempty"`
	InstanceID   string                `json:"instanceID,omitempty"`
	InstanceType string                `json:"instanceType,omitempty"`
	CapacityType v1alpha1.CapacityType `json:"capacityType,omitempty"`
	Zone         string                `json:"zone,omitempty"`
	PricePerHour float64               `json:"pricePerHour,omitempty"`

	// Pod is namespace/name.
	Pod    string    `json:"pod,omitempty"`
	PodUID types.UID `json:"podUID,omitempty"`
	// Daemon is true for a pod that belongs to its node.
	Daemon bool `json:"daemon,omitempty"`
	// Workloads has the pod's workload, or those that a Machine was launched for.
	Workloads []Workload `json:"workloads,omitempty"`
}

// Cause is why something was done.
type Cause struct {
	// Reason is one word, such as Underutilized or SpotInterruption.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// Action is the id of the disruption action that it was part of.
	Action string `json:"action,omitempty"`
	// ActionSavingPerHour is what a whole consolidation was planned to save. All of the action's records repeat it.
	ActionSavingPerHour float64 `json:"actionSavingPerHour,omitempty"`
}

// Workload names the controller of some pods. A pod with no controller has the kind Pod.
type Workload struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
}

func (w Workload) String() string { return cluster.WorkloadKey(w).String() }

// parseWorkload is the reverse of String.
func parseWorkload(text string) (Workload, bool) {
	kind, key, _ := strings.Cut(text, " ")
	namespace, name, found := strings.Cut(key, "/")
	return Workload{Namespace: namespace, Kind: kind, Name: name}, found
}

// identity is the same for two records of the same fact, whichever controller made them.
type identity struct {
	kind    Kind
	subject string
	// at is set only for what can happen to one subject more than once.
	at int64
}

func (r *Record) identity() identity {
	id := identity{kind: r.Kind, subject: cmp.Or(string(r.PodUID), r.Pod, r.InstanceID)}
	if r.Kind == Release || r.Kind == Restore || r.Kind == Gap {
		id.at = r.Time.Unix()
	}
	return id
}

func sortByTime(records []Record) {
	slices.SortStableFunc(records, func(a, b Record) int {
		if order := a.Time.Compare(b.Time); order != 0 {
			return order
		}
		return cmp.Compare(slices.Index(kindOrder, a.Kind), slices.Index(kindOrder, b.Kind))
	})
}

func inSeconds(t time.Time) time.Time { return t.UTC().Truncate(time.Second) }
