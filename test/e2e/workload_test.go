package e2e

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strconv"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
	"github.com/fleetwright/fleetwright/test/e2e/harness"
	"github.com/fleetwright/fleetwright/test/fixtures/workloads"
)

var workloadFile = flag.String("workload", "", "a file of Provisioners, DaemonSets and Deployments to use in place of generated ones")

// services returns the workload of the -workload flag, or else a generated one of this size.
func services(pods int) *workloads.Workload {
	if *workloadFile != "" {
		return lo.Must(workloads.Read(*workloadFile))
	}
	return workloads.Generate(workloads.Services, pods, 1)
}

// createCopies creates a workload's objects in the test's namespace, and leaves the originals for offline plans.
func createCopies[T client.Object](env *harness.Env, objects ...T) {
	for _, object := range objects {
		fresh := object.DeepCopyObject().(T)
		fresh.SetResourceVersion("")
		fresh.SetUID("")
		fresh.SetNamespace("")
		env.Create(fresh)
	}
}

func podCount(workload *workloads.Workload) int {
	return lo.SumBy(workload.Deployments, func(d *appsv1.Deployment) int { return int(*d.Spec.Replicas) })
}

func freshPlan(workload *workloads.Workload) *scheduling.Result {
	return scheduling.Plan(workload.Snapshot(catalog.Embedded()))
}

// numberAfter returns the number that follows a prefix at the start of a line, or 0.
func numberAfter(prefix, text string) float64 {
	match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(prefix) + `\s+(\S+)`).FindStringSubmatch(text)
	if match == nil {
		return 0
	}
	return lo.Must(strconv.ParseFloat(match[1], 64))
}

// controllerUse returns the CPU time and the peak memory of the controller's latest run.
func controllerUse(env *harness.Env) (cpuSeconds, peakMiB float64) {
	status := lo.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", env.Controller.PID())))
	return numberAfter("process_cpu_seconds_total", env.Metrics()), numberAfter("VmHWM:", string(status)) / 1024
}
