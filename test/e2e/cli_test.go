package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/test/e2e/harness"
)

// awaitOutput runs the CLI until it prints all that is wanted.
func awaitOutput(env *harness.Env, command string, wanted ...string) {
	env.Eventually(command, func() error {
		got := env.CLI(strings.Fields(command)...)
		for _, want := range wanted {
			if !strings.Contains(got.Stdout, want) {
				return fmt.Errorf("want %q, got %+v", want, got)
			}
		}
		return nil
	})
}

func saved(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "input.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestExplainSaysWhyAPodWaitsAndItsAdviceWorks(t *testing.T) {
	env := harness.Shared(t)
	provisioner := env.Provisioner(`limits: {nodes: 0}`)
	env.Create(harness.Deployment("web", 1, "1", "1Gi"))
	env.Eventually("the pod exists", func() error { return harness.Count("pods", len(env.Pods()), 1) })
	pod := env.Name + "/" + env.Pods()[0].Name
	awaitOutput(env, "explain pod "+pod, "cannot run", "raise its limit on nodes from 0 to 1")
	awaitOutput(env, "status -n "+env.Name, "1 pending pod", pod)

	env.Patch(provisioner, `spec: {limits: {nodes: 1}}`)
	env.AwaitRunning(1)
	awaitOutput(env, "explain pod "+pod, "is bound to the node "+env.Nodes()[0].Name)
	awaitOutput(env, "__complete explain pod "+env.Name+"/", pod)
}

func TestExplainAndStatusAgreeWithTheController(t *testing.T) {
	env := harness.Shared(t)
	env.Provisioner(`{requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [spot]}], disruption: {consolidateAfter: 0s}}`)
	env.Create(harness.Deployment("kept", 1, "1", "1Gi", harness.Annotated(v1alpha1.AnnotationDoNotDisrupt, "true")))
	env.AwaitRunning(1)
	machine, pod := env.Machines()[0], env.Name+"/"+env.Pods()[0].Name
	price := machine.Status.PricePerHour.Dollars()
	awaitOutput(env, "explain node "+machine.Name, "stays (ProtectedPod)",
		v1alpha1.AnnotationDoNotDisrupt, "for 1 pod like "+pod, fmt.Sprintf("$%.4f/h", price))

	var status struct {
		Provisioners []struct {
			Name         string
			Ready        bool
			PricePerHour float64
		}
	}
	env.Must(json.Unmarshal([]byte(env.CLI("status", "-o", "json").Stdout), &status))
	for _, provisioner := range status.Provisioners {
		if provisioner.Name == env.Name && provisioner.Ready && math.Abs(provisioner.PricePerHour-price) < 1e-6 {
			return
		}
	}
	t.Errorf("want %s ready at the recorded $%v: %+v", env.Name, price, status)
}

func TestPodsThatSelectAPoolRunOnItsConversion(t *testing.T) {
	env := harness.Shared(t)
	converted := env.CLI("convert", "-f", saved(t, strings.ReplaceAll(`
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: $TEST}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: default}
spec:
  amiSelectorTerms: [{alias: al2023@latest}]
  subnetSelectorTerms: [{tags: {fleetwright.sh/discovery: sandbox}}]
  securityGroupSelectorTerms: [{tags: {fleetwright.sh/discovery: sandbox}}]
---
apiVersion: karpenter.sh/v1alpha5
kind: Provisioner
metadata: {name: $TEST-old}
spec:
  provider:
    subnetSelector: {fleetwright.sh/discovery: sandbox}
`, "$TEST", env.Name)))
	if converted.Status != 0 {
		t.Fatalf("convert: %+v", converted)
	}
	env.Apply(converted.Stdout)
	env.Create(
		harness.Deployment("new", 1, "500m", "256Mi", harness.Selecting("karpenter.sh/nodepool", env.Name)),
		harness.Deployment("old", 1, "500m", "256Mi", harness.Selecting("karpenter.sh/provisioner-name", env.Name+"-old")),
	)
	env.AwaitRunning(2)
}
