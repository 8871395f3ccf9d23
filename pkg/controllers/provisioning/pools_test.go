package provisioning

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
	build "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func TestALostPoolNodeIsReplacedOnce(t *testing.T) {
	for name, c := range map[string]struct {
		replicas *int32
		asked    bool
		ago      time.Duration
		waits    bool
		launches int
	}{
		"before the pool has asked": {replicas: new(int32(1)), waits: true},
		"once it has":               {replicas: new(int32(1)), asked: true},
		"when it does not answer":   {replicas: new(int32(1)), ago: poolReplacementWait, launches: 1},
		"when it shrinks":           {replicas: new(int32(0)), launches: 1},
	} {
		pool := &v1alpha1.MachinePool{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
		pool.Spec.InstanceTypes, pool.Spec.MaxSize, pool.Spec.Replicas = []string{"m5.large"}, 2, c.replicas
		pool.Status.DesiredReplicas = *c.replicas
		member := func(name string) build.MachineBuilder {
			return build.Machine(name, "m5.large", build.ZoneA).With(func(m *v1alpha1.Machine) {
				m.Spec.Provisioner, m.Spec.Pool = "", new(pool.Ref())
			})
		}
		lost := member("lost").With(func(m *v1alpha1.Machine) { m.DeletionTimestamp = new(metav1.NewTime(build.Now.Add(-c.ago))) })
		objects := []runtime.Object{
			build.Provisioner("default").Types("c5.large"), pool, lost, build.Pod("web").Requests("1", "1Gi").On("lost"),
		}
		if c.asked {
			objects = append(objects, member("next").Unlaunched())
		}
		snapshot := build.Snapshot(objects...)
		waits := (&controller{}).due(snapshot, time.Time{}).After(snapshot.Now)
		launches := 0
		if !waits {
			launches = len(scheduling.Plan(snapshot).Machines)
		}
		if waits != c.waits || launches != c.launches {
			t.Errorf("%s: waiting is %t, and it launches %d", name, waits, launches)
		}
	}
}
