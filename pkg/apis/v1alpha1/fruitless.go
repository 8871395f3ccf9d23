package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AnnotationRetry on a Provisioner or pool ends the pauses in its status.fruitless each time that its value changes.
const AnnotationRetry = Group + "/retry"

// ConditionFruitful says whether a Machine's launch achieved what it was for. It is absent until that is known.
const ConditionFruitful = "Fruitful"

// Fruitless records that launches or disruption actions did not achieve what they were for, and holds back the next one.
type Fruitless struct {
	// Kind says what is held back.
	Kind FruitlessKind `json:"kind"`
	// Subject is a workload, "all workloads", a zone, a family, a Machine, or all the nodes that are due to go for one reason.
	Subject string `json:"subject"`
	// Failures counts the attempts that have failed in a row. Machines that were bought together are one attempt.
	Failures int32 `json:"failures"`
	// Until is when the next attempt may be made.
	Until metav1.Time `json:"until"`
	// Message describes the last failure.
	Message string `json:"message,omitempty"`
	// Last names the Machine or the action that was last counted.
	Last string `json:"last,omitempty"`
	// Settings is a hash of the settings that it failed under. A change to them ends the pause.
	Settings string `json:"settings,omitempty"`
	// Variants are the pod templates, or the reasons for disruption, that have failed. Until there are four, another
	// one is not held back.
	Variants []string `json:"variants,omitempty"`
	// Probing is true while the next attempt is one node, which the other pods wait for.
	Probing bool `json:"probing,omitempty"`
	// Shared is true while no new node has run any pod, so that the fault may not be this workload's.
	Shared bool `json:"shared,omitempty"`
}

// FruitlessKind says what a Fruitless record holds back.
// +kubebuilder:validation:Enum=Launch;Zone;Family;Disruption
type FruitlessKind string

// The kinds of Fruitless record.
const (
	// FruitlessLaunch holds back launches for a workload, or for AllWorkloads.
	FruitlessLaunch FruitlessKind = "Launch"
	// FruitlessZone sends launches to other zones, where their pods allow that.
	FruitlessZone FruitlessKind = "Zone"
	// FruitlessFamily sends the launches of workloads that keep failing to other instance families, where their pods allow that.
	FruitlessFamily FruitlessKind = "Family"
	// FruitlessDisruption holds back actions on nodes, or the consolidation of a workload.
	FruitlessDisruption FruitlessKind = "Disruption"
)

// AllWorkloads is the subject under which launches are counted that ran no pod at all.
const AllWorkloads = "all workloads"

// Purpose is what a Machine was bought for, which its launch is judged by.
type Purpose struct {
	// Settings is a hash of the settings that it was bought under.
	Settings string `json:"settings"`
	// Demands has an entry for each workload that it was bought for, and one for "all workloads".
	Demands []Demand `json:"demands,omitempty"`
	// Reason is that of the action which displaced its pods. The action was fruitless if this node soon has to go for it too.
	Reason DisruptionReason `json:"reason,omitempty"`
	// Attempt counts the actions in a row that have been taken for that reason.
	Attempt int32 `json:"attempt,omitempty"`
}

// Demand is one workload's need for a Machine.
type Demand struct {
	// Subject names the workload.
	Subject string `json:"subject"`
	// Template is a hash of its pods' template.
	Template string `json:"template,omitempty"`
	// After names the last Machine that had been fruitless for the workload. Machines with the same one are one attempt.
	After string `json:"after,omitempty"`
	// Job is true for pods that run to completion.
	Job bool `json:"job,omitempty"`
	// Probe is true when the workload's other pods wait for the outcome.
	Probe bool `json:"probe,omitempty"`
}

// AwaitsOutcome reports whether it was bought for pods, and has yet to get the condition Fruitful.
func (m *Machine) AwaitsOutcome() bool {
	return m.Spec.Purpose != nil && meta.FindStatusCondition(m.Status.Conditions, ConditionFruitful) == nil
}
