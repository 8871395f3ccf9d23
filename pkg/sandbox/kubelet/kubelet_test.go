package kubelet_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	"github.com/fleetwright/fleetwright/pkg/sandbox/kubelet"
)

var (
	types   = catalog.Embedded()
	cluster = awssim.Cluster{Name: "c", Endpoint: "https://127.0.0.1:1", CA: []byte("CA")}
	start   = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
)

const (
	joining     = `cluster: {name: c, apiServerEndpoint: "https://127.0.0.1:1", certificateAuthority: Q0E=, cidr: 10.100.0.0/16}`
	joiningTOML = "[settings.kubernetes]\ncluster-name = 'c'\napi-server = 'https://127.0.0.1:1'\ncluster-certificate = 'Q0E='\n"
)

func nodeConfig(spec string) string {
	return "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec: {" + spec + "}\n"
}

// message has a script and then one NodeConfig for each spec.
func message(specs ...string) string {
	text := "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"//\"\n\n--//\nContent-Type: text/x-shellscript\n\n#!/bin/sh\n"
	for _, spec := range specs {
		text += "--//\nContent-Type: application/node.eks.aws\n\n" + nodeConfig(spec)
	}
	return text + "--//--\n"
}

func withKubelet(settings string) string { return message(joining, "kubelet: {"+settings+"}") }

func instance(instanceType, userData string) awssim.Instance {
	return awssim.Instance{
		ID: "i-1", Type: instanceType, Zone: "us-east-1b", State: "running", PrivateDNSName: "node", UserData: userData,
		ImageFamily: familyFor(userData), ImageVariant: "standard",
	}
}

func boot(t *testing.T, i awssim.Instance) (*kubelet.Kubelet, *corev1.Node) {
	t.Helper()
	k, err := kubelet.Boot(i, types.Type(i.Type), cluster)
	if err != nil {
		t.Fatal(err)
	}
	return k, k.Register(i, start)
}

// summary writes what user data decides about a Node. The memory is what is set aside, in MiB.
func summary(node *corev1.Node) string {
	tended, _ := kubelet.SyncCloudMetadata(node, awssim.Instance{})
	capacity, left := node.Status.Capacity, node.Status.Allocatable
	return fmt.Sprintf("pods=%s cpu=%s memory=%d disk=%dG a=%s b=%s %v", left.Pods(), left.Cpu(),
		(capacity.Memory().Value()-left.Memory().Value())>>20, capacity.StorageEphemeral().Value()/1e9, node.Labels["a"], node.Labels["b"],
		lo.Map(tended.Spec.Taints, func(taint corev1.Taint, _ int) string { return taint.ToString() }))
}

func TestUserDataShapesTheNode(t *testing.T) {
	for name, test := range map[string]struct{ userData, want string }{
		"a bare NodeConfig": {nodeConfig(joining), "pods=29 cpu=1930m memory=674 disk=21G a= b= []"},
		"CRLF":              {strings.ReplaceAll(message(joining), "\n", "\r\n"), "pods=29 cpu=1930m memory=674 disk=21G a= b= []"},
		"reserved memory ignores maxPods": {
			withKubelet("config: {maxPods: 110}"), "pods=110 cpu=1930m memory=674 disk=21G a= b= []",
		},
		"podsPerCore": {withKubelet("config: {podsPerCore: 4}"), "pods=8 cpu=1930m memory=674 disk=21G a= b= []"},
		"maps merge, lists are replaced and flags add up": {
			message(
				`kubelet: {flags: ["--node-labels=a=1,b=1"], config: {maxPods: 5, kubeReserved: {cpu: 500m},
				  registerWithTaints: [{key: old, value: x, effect: NoSchedule}]}}`,
				joining+`, kubelet: {flags: ['--v=2 --node-labels="b=2"'],
				  config: {kubeReserved: {memory: 1Gi}, systemReserved: {cpu: 100m},
				  evictionHard: {memory.available: 200Mi}, registerWithTaints: [{key: new, effect: NoExecute}]}}`),
			"pods=5 cpu=1400m memory=1224 disk=21G a=1 b=2 [new:NoExecute]",
		},
		"flags beat the configuration": {
			withKubelet(`flags: [--max-pods=7, "--register-with-taints=k=v:NoSchedule"],
			  config: {maxPods: 9, registerWithTaints: [{key: x, effect: NoSchedule}]}`),
			"pods=7 cpu=1930m memory=674 disk=21G a= b= [k=v:NoSchedule]",
		},
		"reserved CPUs replace the reserved CPU": {
			withKubelet("config: {reservedSystemCPUs: '1', kubeReservedCgroup: '', systemReservedCgroup: ''}"),
			"pods=29 cpu=1 memory=674 disk=21G a= b= []",
		},
		"RAID0": {message(joining, "instance: {localStorage: {strategy: RAID0}}"), "pods=29 cpu=1930m memory=674 disk=74G a= b= []"},
		"Bottlerocket": {
			joiningTOML + "max-pods = 10\nnode-labels = {a = '1'}\nnode-taints = {k = " +
				"['v:NoSchedule', ':NoExecute'], l = 'w:NoSchedule'}\n",
			"pods=10 cpu=1930m memory=465 disk=21G a=1 b= [k=v:NoSchedule k:NoExecute l=w:NoSchedule]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if _, node := boot(t, instance("m5d.large", strings.ReplaceAll(test.userData, "\t", " "))); summary(node) != test.want {
				t.Errorf("got  %s\nwant %s", summary(node), test.want)
			}
		})
	}
}

func TestImagesLabelANodeWithNVIDIAGPUsFromKubernetes135(t *testing.T) {
	for _, userData := range []string{withKubelet(`flags: ["--node-labels=a=1"]`), joiningTOML + "node-labels = {a = '1'}\n"} {
		for _, test := range []struct{ instanceType, variant, kubernetes, want string }{
			{"g5.xlarge", "nvidia", "1.35", "true"}, {"g5.xlarge", "nvidia", "1.34", ""}, {"m5.large", "standard", "1.35", ""},
		} {
			i := instance(test.instanceType, userData)
			i.ImageVariant, i.KubernetesVersion = test.variant, test.kubernetes
			if _, node := boot(t, i); node.Labels["nvidia.com/gpu.present"] != test.want || node.Labels["a"] != "1" {
				t.Errorf("%s %+v has the labels %v, want the GPU's beside a=1", i.ImageFamily, test, node.Labels)
			}
		}
	}
}

func TestBadUserDataNeverJoins(t *testing.T) {
	for _, test := range []struct{ userData, want string }{
		{"", "in place of a NodeConfig"},
		{"#!/bin/bash\n/etc/eks/bootstrap.sh c\n", "reading a NodeConfig"},
		{message(), "has no application/node.eks.aws part"},
		{strings.TrimSuffix(message(joining), "--//--\n"), "reading the MIME message"},
		{message(joining, "cluster: {name: other}"), `not "other"`},
		{message(joining, `cluster: {apiServerEndpoint: "https://127.0.0.1:2"}`), "endpoint"},
		{message(joining, "cluster: {certificateAuthority: CA}"), "certificate authority"},
		{strings.Replace(message(joining), ", cidr: 10.100.0.0/16", "", 1), "cidr"},
		{withKubelet("flags: [--node-labels=node-role.kubernetes.io/worker=]"), "may not set"},
		{withKubelet("flags: [--node-labels=topology.k8s.io/x=1]"), "may not set"},
		{withKubelet("flags: [--node-labels=a=two words]"), "no argument"},
		{withKubelet("flags: [--node-labels=a=$x]"), "the label a=$x"},
		{withKubelet("config: {maxPods: many}"), "maxPods"},
		{withKubelet("config: {kubeReserved: {memory: 1Ti}}"), "more memory is reserved"},
		{withKubelet("config: {evictionHard: {memory.available: 101%}}"), "not a percentage"},
		{withKubelet("config: {evictionSoft: {memory.available: 1Gi}}"), "no grace period"},
		{withKubelet("config: {registerWithTaints: [{key: k, effect: Never}]}"), "unknown effect"},
		{joiningTOML + "node-taints = {k = ['a:NoSchedule', 'b:NoSchedule']}", "given twice"},
		{withKubelet("config: {reservedSystemCPUs: '1'}"), "kubeReservedCgroup"},
		{joiningTOML + "reserved-cpus = '1-2'", "not all online"},
		{joiningTOML + "max-pods = 'ten'", "reading the TOML"},
	} {
		_, err := kubelet.Boot(instance("m5.large", test.userData), types.Type("m5.large"), cluster)
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %q, for:\n%s", err, test.want, test.userData)
		}
	}
}

func TestEveryTypeIsALittleRoomierThanItsEstimateUnlessItLacksMemory(t *testing.T) {
	for _, hardware := range types.Types {
		_, estimate := catalog.Size(hardware, catalog.Setup{})
		if estimate.Memory == 0 {
			continue
		}
		i := instance(hardware.Name, message(joining))
		_, node := boot(t, i)
		actual := catalog.ResourcesOf(node.Status.Allocatable)
		if extra := actual.Memory - estimate.Memory; extra <= 0 || extra > (hardware.MemoryMiB/50+64)<<20 ||
			actual.MilliCPU != estimate.MilliCPU || actual.Pods != estimate.Pods || actual.Storage < estimate.Storage {
			t.Errorf("%s has %+v, against the estimate %+v", hardware.Name, actual, estimate)
		}
	}
	i := instance("m5.large", message(joining))
	i.MissingMemoryPercent = 5
	_, node := boot(t, i)
	if _, estimate := catalog.Size(types.Type(i.Type), catalog.Setup{}); node.Status.Allocatable.Memory().Value() >= estimate.Memory {
		t.Errorf("a node that lacks memory has %s", node.Status.Allocatable.Memory())
	}
}

func TestReadinessAndDevicesFollowTimeAndFaults(t *testing.T) {
	for name, test := range map[string]struct {
		uptime time.Duration
		change func(*awssim.Instance)
		ready  bool
		gpus   int64
	}{
		"just registered": {0, func(*awssim.Instance) {}, false, 0},
		"Ready first":     {kubelet.ReadyAfter, func(*awssim.Instance) {}, true, 0},
		"then devices":    {kubelet.DevicesAfter, func(*awssim.Instance) {}, true, 4},
		"no driver":       {time.Hour, func(i *awssim.Instance) { i.ImageVariant = "standard" }, true, 0},
		"never Ready":     {time.Hour, func(i *awssim.Instance) { i.Boot = awssim.BootNeverReady }, false, 0},
		"unhealthy":       {time.Hour, func(i *awssim.Instance) { i.Unhealthy = true }, false, 0},
	} {
		t.Run(name, func(t *testing.T) {
			i := instance("g5.12xlarge", message(joining))
			i.ImageVariant = "nvidia"
			test.change(&i)
			k, node := boot(t, i)
			node, _ = k.Report(node, i, start, start.Add(test.uptime))
			if gpus := node.Status.Allocatable["nvidia.com/gpu"]; kubelet.Ready(node) != test.ready || gpus.Value() != test.gpus {
				t.Errorf("got %+v", node.Status)
			}
			if _, changed := k.Report(node, i, start, start.Add(test.uptime+time.Millisecond)); changed {
				t.Error("a second report is a change")
			}
		})
	}
}

func TestTheCloudControllerLabelsANodeOnceAndTaintsAStoppedOne(t *testing.T) {
	i := instance("m5.large", message(joining))
	_, registered := boot(t, i)
	node, _ := kubelet.SyncCloudMetadata(registered, i)
	if len(registered.Spec.Taints) != 1 || len(node.Spec.Taints) != 0 ||
		node.Labels[corev1.LabelInstanceTypeStable] != "m5.large" || node.Labels[corev1.LabelTopologyZone] != "us-east-1b" {
		t.Fatalf("got %v and %v", node.Spec.Taints, node.Labels)
	}
	if _, changed := kubelet.SyncCloudMetadata(node, i); changed {
		t.Error("a second look is a change")
	}
	i.State = "stopped"
	node, _ = kubelet.SyncCloudMetadata(node, i)
	if len(node.Spec.Taints) != 1 || !strings.HasSuffix(node.Spec.Taints[0].Key, "/shutdown") {
		t.Errorf("a stopped instance's Node has %v", node.Spec.Taints)
	}
}

func TestTheVolumeLimitAllowsForInterfacesWhereItIsShared(t *testing.T) {
	for instanceType, want := range map[string]int32{"m5.large": 25, "m7i.large": 31, "m4.large": 39} {
		i := instance(instanceType, message(joining))
		k, node := boot(t, i)
		if got := *k.CSINode(node, i).Spec.Drivers[0].Allocatable.Count; got != want {
			t.Errorf("%s can attach %d volumes, want %d", instanceType, got, want)
		}
	}
}

func TestFaultsMakeANodeDifferFromTheCatalog(t *testing.T) {
	i := instance("m5.large", message(joining))
	_, plain := boot(t, i)
	i.NodeSetup.Add(fault.Fault{Kind: fault.LateLabel, Label: "a.io/ready=yes", Delay: time.Minute})
	i.NodeSetup.Add(fault.Fault{Kind: fault.ExtraResource, Capacity: "hugepages-2Mi=1Gi"})
	i.NodeSetup.Add(fault.Fault{Kind: fault.VolumeLimit, Volumes: 5})
	k, node := boot(t, i)
	early, _ := k.Report(node, i, start, start.Add(59*time.Second))
	late, changed := k.Report(early, i, start, start.Add(time.Minute))
	lostMiB := (plain.Status.Allocatable.Memory().Value() - node.Status.Allocatable.Memory().Value()) >> 20
	got := fmt.Sprintf("%q %q %t %d %d", early.Labels["a.io/ready"], late.Labels["a.io/ready"], changed, lostMiB,
		*k.CSINode(node, i).Spec.Drivers[0].Allocatable.Count)
	if want := `"" "yes" true 1024 5`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func familyFor(userData string) string {
	if strings.HasPrefix(userData, "[settings") {
		return "Bottlerocket"
	}
	return "AL2023"
}
