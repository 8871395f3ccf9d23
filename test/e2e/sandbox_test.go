package e2e

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	"github.com/fleetwright/fleetwright/pkg/sandbox/kubelet"
	"github.com/fleetwright/fleetwright/test/e2e/harness"
)

func TestTheSandboxCommandKeepsItsContract(t *testing.T) {
	t.Parallel()
	program, dir := harness.Build(t, "cmd/fleetwright"), filepath.Join(t.TempDir(), "it's here")
	// shell runs a script as a user would, outside the checkout and with the sandbox's env file.
	shell := func(script, want string) {
		t.Helper()
		command := exec.CommandContext(t.Context(), "sh", "-c",
			`set -a; . ./env; fleetwright() { "$0" sandbox --dir . "$@"; }; `+script, program)
		command.Dir, command.Env = dir, append(os.Environ(), "KUBECACHEDIR="+t.TempDir())
		if output, _ := command.CombinedOutput(); !strings.Contains(string(output), want) {
			t.Fatalf("%s\ngave %q, want %q", script, output, want)
		}
	}
	start := func(args ...string) (stop func(os.Signal)) {
		t.Helper()
		command := exec.CommandContext(t.Context(), program, append([]string{"sandbox", "--dir", dir}, args...)...)
		var complaints bytes.Buffer
		command.Dir, command.Stderr = os.TempDir(), &complaints
		output := bufio.NewReader(lo.Must(command.StdoutPipe()))
		lo.Must0(command.Start())
		if line, _ := output.ReadString('\n'); !strings.Contains(line, "sandbox ready") {
			t.Fatalf("it said %q and ended with %v: %s", line, command.Wait(), &complaints)
		}
		return func(signal os.Signal) {
			t.Helper()
			lo.Must0(command.Process.Signal(signal))
			lo.Must(io.Copy(io.Discard, output))
			if err := command.Wait(); err != nil {
				t.Fatalf("%v: %s", err, &complaints)
			}
			for _, file := range lo.Must(filepath.Glob("/proc/[0-9]*/environ")) {
				environment, _ := os.ReadFile(file)
				if line, _ := os.ReadFile(filepath.Dir(file) + "/cmdline"); bytes.Contains(append(line, environment...), []byte(dir)) {
					t.Errorf("%q is still running", line)
				}
			}
		}
	}

	stop := start("--boot-delay", "0s", "--", "--batch-idle", "100ms")
	shell("kubectl get provisioners,machines,nodes", "No resources found")
	shell("fleetwright instances", "No instances.")
	shell("fleetwright fault terminate", "no running instance matches terminate")
	shell("fleetwright fault throttle --zone a", "unknown flag: --zone")
	shell("fleetwright fault no-capacity --instance-type 'x1.*' >/dev/null; fleetwright fault list", "no-capacity --instance-type 'x1.*'\n")
	shell("fleetwright fault clear >/dev/null; fleetwright fault list", "No faults.")
	// A controller that is killed comes back.
	shell(`kill -9 $FLEETWRIGHT_CONTROLLER_PID
		echo '{"apiVersion": "fleetwright.sh/v1alpha1", "kind": "Provisioner", "metadata": {"name": "default"}}' | kubectl create -f -
		kubectl run web --image pause && kubectl wait pod/web --for condition=Ready --timeout 90s &&
		fleetwright instances`, "The bill is $0.")
	shell("curl --silent --noproxy '*' http://$FLEETWRIGHT_METRICS_ADDRESS/metrics", "\nfleetwright_")
	shell("fleetwright", "already running")
	stop(syscall.SIGINT)

	stop = start("--no-controller")
	shell("kubectl get crds,nodes", "No resources found")
	shell("fleetwright instances --all -o json", "[]")
	stop(syscall.SIGTERM)
}

func TestEveryExampleIsAccepted(t *testing.T) {
	env := harness.Shared(t)
	if result := env.Run("kubectl", "create", "--dry-run=server", "--warnings-as-errors", "-f", "../../examples"); result.Status != 0 {
		t.Error(result.Stderr)
	}
}

func TestAVolumeFollowsItsPodWithinItsZone(t *testing.T) {
	env := harness.Shared(t)
	env.Provisioner("")
	env.Apply(`
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`)
	env.Create(harness.Deployment("db", 1, "1", "1Gi", func(pod *corev1.PodTemplateSpec) {
		pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"},
		}}}
	}))
	attachedTo := func() []string {
		claim, all := &corev1.PersistentVolumeClaim{}, &storagev1.VolumeAttachmentList{}
		env.Must(env.Get("data", claim))
		env.Must(env.Client.List(t.Context(), all))
		return lo.FilterMap(all.Items, func(a storagev1.VolumeAttachment, _ int) (string, bool) {
			return a.Spec.NodeName, a.Status.Attached && *a.Spec.Source.PersistentVolumeName == claim.Spec.VolumeName
		})
	}
	env.AwaitRunning(1)
	first := env.Nodes()[0]
	if got := attachedTo(); len(got) != 1 || got[0] != first.Name {
		t.Fatalf("the volume is attached to %v, not %s", got, first.Name)
	}

	env.Delete(&first)
	env.Eventually("the first instance ends", func() error { return lo.Validate(env.Launched()[0].Ended(), "it runs") })
	env.AwaitRunning(1)
	second := env.Instances()[0]
	if got := attachedTo(); len(got) != 1 || got[0] != second.PrivateDNSName || second.Zone != first.Labels[corev1.LabelTopologyZone] {
		t.Errorf("the volume is attached to %v, and the second node is %s in %s", got, second.PrivateDNSName, second.Zone)
	}
}

func TestSimulatedNodesObeyFaults(t *testing.T) {
	env := harness.Own(t, harness.Options{NodeGracePeriod: 15 * time.Second})
	env.Provisioner("")
	env.Create(harness.Deployment("web", 3, "1", "1Gi", harness.OnePerNode))
	env.AwaitRunning(3)
	awaitDelivered(env)
	env.KillController()
	instances := env.Instances()
	awaitNode := func(at int, what string, holds func(*corev1.Node) bool) {
		t.Helper()
		env.Eventually(what, func() error {
			node := &corev1.Node{}
			env.Must(env.Get(instances[at].PrivateDNSName, node))
			return lo.Validate(holds(node), "it has %v and %v", node.Spec.Taints, node.Status.Conditions)
		})
	}
	for at, kind := range []fault.Kind{fault.Unhealthy, fault.Stop, fault.Terminate} {
		env.Inject(fault.Fault{Kind: kind, Scope: fault.Scope{Instance: instances[at].ID}})
	}

	awaitNode(0, "an unhealthy node is not Ready", func(node *corev1.Node) bool { return !kubelet.Ready(node) })
	env.AWS.ClearFaults()
	awaitNode(0, "it recovers", kubelet.Ready)
	awaitNode(2, "a terminated instance's Node is deleted", func(node *corev1.Node) bool { return node.DeletionTimestamp != nil })
	awaitNode(1, "a stopped instance's Node goes silent", func(node *corev1.Node) bool {
		return lo.SomeBy(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeUnreachable })
	})

	env.Must(env.Sandbox.ControlPlane.RestartAPIServer(t.Context()))
	env.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: big},
  spec: {nodeName: ` + instances[0].PrivateDNSName + `, containers: [{name: c, image: i, resources: {requests: {cpu: "900"}}}]}}`)
	env.Eventually("a pod that does not fit is rejected", func() error {
		pod := &corev1.Pod{}
		env.Must(env.Get("big", pod))
		return lo.Validate(pod.Status.Reason == "OutOfcpu", "it is %s", pod.Status.Phase)
	})
}
