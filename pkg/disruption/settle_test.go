package disruption_test

import (
	"flag"
	"math/rand/v2"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
	"github.com/fleetwright/fleetwright/test/fixtures/workloads"
)

var workloadFile = flag.String("workload", "", "a file of Provisioners, DaemonSets and Deployments to use in place of generated ones")

// emptyWorld returns a world with a workload's Provisioners and DaemonSets, and none of its pods.
func emptyWorld(t *testing.T, pods int, nodes string) (*world, *workloads.Workload) {
	workload := workloads.Generate(workloads.Services, pods, 1)
	if *workloadFile != "" {
		workload = lo.Must(workloads.Read(*workloadFile))
	}
	for _, deployment := range workload.Deployments { // Their pods lack the hash that would let a lone one surge.
		deployment.Spec.Template.Annotations = map[string]string{v1alpha1.AnnotationSafeToEvict: "true"}
	}
	w := newWorld(t)
	for _, provisioner := range workload.Provisioners {
		provisioner.Spec.Disruption = Provisioner("").Spec.Disruption
		budget(nodes)(&provisioner.Spec.Disruption)
		w.add(provisioner)
	}
	for _, daemons := range workload.DaemonSets {
		w.add(daemons)
	}
	return w, workload
}

func checkSettles(t *testing.T, w *world, workload *workloads.Workload, percent float64) {
	before, fresh := w.bill(), scheduling.Plan(workload.Snapshot(Catalog())).Price
	evictions, rounds := w.settle()
	t.Logf("from $%.3f to $%.3f an hour, %+.1f%% on a fresh plan, with %d evictions in %d rounds",
		before, w.bill(), 100*(w.bill()/fresh-1), evictions, rounds)
	if w.bill() > fresh*(1+percent/100) {
		t.Errorf("the bill is more than %v%% above a fresh plan's $%.3f", percent, fresh)
	}
}

func TestTheBillSettlesAfterACut(t *testing.T) {
	w, workload := emptyWorld(t, 500, "100%")
	all := workload.PendingPods()
	for _, pod := range all {
		w.add(pod)
	}
	w.provision()
	for _, deployment := range workload.Deployments {
		*deployment.Spec.Replicas = (*deployment.Spec.Replicas + 2) / 3
	}
	kept := lo.KeyBy(workload.PendingPods(), (*corev1.Pod).GetName)
	for _, pod := range all {
		if kept[pod.Name] == nil {
			w.state.Delete(w.pods[pod.Namespace+"/"+pod.Name])
		}
	}
	checkSettles(t, w, workload, 5)
}

func TestTheBillSettlesAfterATrickle(t *testing.T) {
	// A tenth of a small cluster is two or three nodes, which cannot be packed as well as all of them can.
	for nodes, percent := range map[string]float64{"100%": 5, "10%": 8} {
		t.Run(nodes, func(t *testing.T) {
			w, workload := emptyWorld(t, 1000, nodes)
			pods := workload.PendingPods()
			for random := rand.New(rand.NewPCG(1, 1)); len(pods) > 0; w.provision() {
				batch := min(1+random.IntN(60), len(pods))
				for _, pod := range pods[:batch] {
					w.add(pod)
				}
				pods = pods[batch:]
			}
			checkSettles(t, w, workload, percent)
		})
	}
}
