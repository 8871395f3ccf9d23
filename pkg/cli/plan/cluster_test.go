package plan

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/samber/lo"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/fleetwright/fleetwright/pkg/cli/internal/clitest"
)

const nodePools = `
metadata: {name: nodepools.karpenter.sh}
spec:
  group: karpenter.sh
  scope: Cluster
  names: {kind: NodePool, plural: nodepools}
  versions: [{name: v1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`

const karpenterCluster = `
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: general},
 spec: {template: {spec: {requirements: [{key: karpenter.k8s.aws/instance-family, operator: In, values: [c5]}]}}}}
---
{apiVersion: v1, kind: Node,
 metadata: {name: big, labels: {node.kubernetes.io/instance-type: c5.4xlarge, topology.kubernetes.io/zone: us-east-1b}},
 status: {allocatable: {cpu: 15890m, memory: 28Gi, pods: 234}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: lonely},
 spec: {nodeName: big, containers: [{name: main, image: main, resources: {requests: {cpu: 1}}}]}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: fleetwright-settings}, data: {priority-cutoff: "5"}}`

func TestALiveClusterNeedsNoCRDsAndNoWriteAccess(t *testing.T) {
	var definition apiextensionsv1.CustomResourceDefinition
	lo.Must0(yaml.Unmarshal([]byte(nodePools), &definition))
	cluster := clitest.StartCluster(t, "nodes, pods, nodepools, configmaps", &definition)
	cluster.Create(karpenterCluster)

	got := clitest.Run(t, New(), "", "--cluster", "--kubeconfig", cluster.Kubeconfig, "-o", "json")
	var r report
	if err := json.Unmarshal([]byte(got.Stdout), &r); err != nil || r.Comparison == nil {
		t.Fatalf("want a comparison: %v\n%+v", err, got)
	}
	c := r.Comparison
	if c.Now != (bill{1, 0.68}) || c.After != (bill{1, 0.085}) ||
		c.Machines[0].Provisioner != "general" || c.Machines[0].Zone != "us-east-1b" {
		t.Errorf("want the c5.4xlarge replaced by a c5.large of the NodePool, in the cluster's zone: %+v", c)
	}
	if notes := strings.Join(r.Assumptions, "\n"); !strings.Contains(notes, "may not list DaemonSet") {
		t.Errorf("what could not be read is not mentioned:\n%s", notes)
	}

	large := clitest.Deployment(1, "cpu: 30", "")
	if r, _ := planned(t, large, "--cluster", "--kubeconfig", cluster.Kubeconfig); len(r.Unschedulable) != 1 {
		t.Errorf("want the ConfigMap's priority cutoff to hold: %+v", r)
	}
	if r, _ := planned(t, large, "--cluster", "--kubeconfig", cluster.Kubeconfig, "--priority-cutoff=0"); len(r.Machines) != 1 {
		t.Errorf("want the flag to override it: %+v", r)
	}
}
