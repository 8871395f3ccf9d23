//go:build soak

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/test/e2e/harness"
)

func TestDelivery(t *testing.T) {
	randomOrder := harness.Options{Alone: true, BootDelay: 10 * time.Second, BootJitter: 20 * time.Second}
	for _, pods := range []int{500, 5000} {
		t.Run(fmt.Sprint("pending-", pods), func(t *testing.T) {
			d := newDeliveryRun(t, randomOrder, pods, v1alpha1.DeliveryBind)
			d.pendFirst()
			d.awaitPlan(10 * time.Minute)
		})
		t.Run(fmt.Sprint("scheduler-", pods), func(t *testing.T) {
			d := newDeliveryRun(t, randomOrder, pods, v1alpha1.DeliveryScheduler)
			d.pendFirst()
			d.await(20 * time.Minute)
		})
		t.Run(fmt.Sprint("trickle-", pods), func(t *testing.T) {
			const arrivals = time.Minute
			d := newDeliveryRun(t, randomOrder, pods, v1alpha1.DeliveryBind)
			createCopies(d.Env, d.workload.Provisioners...)
			d.started = time.Now()
			for _, deployment := range d.workload.Deployments {
				createCopies(d.Env, deployment)
				time.Sleep(arrivals * time.Duration(*deployment.Spec.Replicas) / time.Duration(podCount(d.workload)))
			}
			d.await(10 * time.Minute)
		})
	}
}
