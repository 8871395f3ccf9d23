package explain

import (
	"strings"
	"testing"

	"github.com/fleetwright/fleetwright/pkg/cli/internal/clitest"
)

func TestAPodIsToldWhatItsNodeStillLacks(t *testing.T) {
	const node = `
---
apiVersion: v1
kind: Node
metadata:
  name: fresh
  labels: {fleetwright.sh/provisioner: default, node.kubernetes.io/instance-type: m5.large, topology.kubernetes.io/zone: us-east-1a}
spec: {taints: [{key: ebs.csi.aws.com/agent-not-ready, effect: NoExecute}]}
status: {allocatable: {cpu: 1900m, memory: 7Gi, pods: "29"}}
`
	got := clitest.Run(t, New(), clitest.Provisioner("")+clitest.Deployment(1, "cpu: 1", "")+node, "pod", "web-0", "-f", "-")
	if !strings.Contains(got.Stdout, "still has the taint ebs.csi.aws.com/agent-not-ready") {
		t.Errorf("got %+v", got)
	}
}
