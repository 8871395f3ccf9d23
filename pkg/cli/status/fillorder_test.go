package status

import (
	"regexp"
	"testing"

	"github.com/fleetwright/fleetwright/pkg/cli/internal/clitest"
)

func TestTheFillOrderIsShownOnceANodeHasItsTaints(t *testing.T) {
	node := func(name, taints string) string {
		return "\n---\n{apiVersion: v1, kind: Node, metadata: {name: " + name + ", labels: {fleetwright.sh/provisioner: default, " +
			"node.kubernetes.io/instance-type: m5.large, topology.kubernetes.io/zone: us-east-1a}}, " +
			"spec: {providerID: 'aws:///us-east-1a/i-" + name + "', taints: [" + taints + "]}, " +
			"status: {allocatable: {cpu: 2, memory: 7Gi, pods: 29}}}\n"
	}
	input := clitest.Provisioner("") + node("a", "") + node("b", "{key: fleetwright.sh/fill-second, effect: PreferNoSchedule}")
	for format, want := range map[string]string{
		"table": `VERDICT +FILL\n +a .* first\n +b .* second\n +FILL is the order`,
		"json":  `"fillOrder": "second"`,
	} {
		if got := clitest.Run(t, New(), input, "-f", "-", "-o", format); !regexp.MustCompile(want).MatchString(got.Stdout) {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
}
