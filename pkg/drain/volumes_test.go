package drain_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/drain"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func TestAPodThatShowsLateStartsTheWaitForVolumesOver(t *testing.T) {
	waiting := deleted("a", func(m *v1alpha1.Machine) {
		m.Status.Conditions = append(m.Status.Conditions, metav1.Condition{
			Type: v1alpha1.ConditionVolumesDetached, Status: metav1.ConditionFalse, Reason: drain.ReasonVolumes,
			LastTransitionTime: metav1.NewTime(ago(4 * time.Minute)),
		})
	})
	plan := scene{objects: objects{waiting, Pod("db").OwnedBy("StatefulSet", "db").On("a")}}.decide().Plans[0]
	if plan.Stage != drain.Workloads || plan.Volumes == nil || plan.Volumes.Status != metav1.ConditionUnknown {
		t.Errorf("at stage %v the volumes' condition is %v, want it unknown while the pod is moved", plan.Stage, plan.Volumes)
	}
}
