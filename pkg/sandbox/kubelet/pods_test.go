package kubelet_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/fleetwright/fleetwright/pkg/sandbox/kubelet"
)

const (
	started = `status: {phase: Running, startTime: "2026-01-01T00:00:00Z", conditions: [{type: Ready, status: "True"}]}`
	// deleted was deleted at the start, with 30s of grace.
	deleted = `deletionTimestamp: "2026-01-01T00:00:30Z", deletionGracePeriodSeconds: 30`
	oneCore = `spec: {containers: [{resources: {requests: {cpu: "1"}}}]}`
	// halfCore is the status of a container that runs with less than oneCore asks for.
	halfCore = `status: {phase: Running, startTime: "2026-01-01T00:00:00Z", conditions: [{type: Ready, status: "True"}],
  containerStatuses: [{resources: {requests: {cpu: 500m}}}]}`
	port80 = `spec: {containers: [{ports: [{hostPort: 80}]}]}`
)

// outcome writes the work, naming each pod by its place in the list.
func outcome(work kubelet.PodWork) string {
	var words []string
	for _, pod := range work.Remove {
		words = append(words, pod.Name+":removed")
	}
	for _, pod := range work.Update {
		words = append(words, fmt.Sprintf("%s:%s/%s", pod.Name, pod.Status.Phase, pod.Status.Conditions[0].Status))
	}
	for _, pod := range work.Reject {
		words = append(words, pod.Name+":"+pod.Status.Reason)
	}
	if !work.Again.IsZero() {
		words = append(words, "again:"+work.Again.Sub(start).String())
	}
	return strings.Join(words, " ")
}

func TestSyncPods(t *testing.T) {
	annotated := func(key, value string) string { return fmt.Sprintf("annotations: {%s: %q}", key, value) }
	slow := kubelet.PodTimes{ReadyAfter: 4 * time.Second, StopAfter: 12 * time.Second}
	for name, test := range map[string]struct {
		pods     []string
		notReady bool
		times    kubelet.PodTimes
		want     string
	}{
		"a pod starts":                      {pods: []string{oneCore}, want: "0:Running/True"},
		"a running pod costs no write":      {pods: []string{started}},
		"arrivals count against each other": {pods: []string{oneCore, oneCore}, want: "0:Running/True 1:OutOfcpu"},
		"a running pod keeps its room":      {pods: []string{oneCore, oneCore + "," + started}, want: "0:OutOfcpu"},
		"a finished pod does not":           {pods: []string{oneCore + ", status: {phase: Succeeded}", oneCore}, want: "1:Running/True"},
		"a pod is resized":                  {pods: []string{oneCore + "," + halfCore}, want: "0:Running/True"},
		"only if there is room":             {pods: []string{oneCore + "," + halfCore, oneCore + "," + started}},
		"the pod limit":                     {pods: []string{started, started, ""}, want: "2:OutOfpods"},
		"a device that is not there": {
			pods: []string{`spec: {containers: [{resources: {requests: {a.io/b: "1"}}}]}`}, want: "0:OutOfa.io/b",
		},
		"a selector":                    {pods: []string{"spec: {nodeSelector: {a: b}}"}, want: "0:NodeAffinity"},
		"a host port":                   {pods: []string{port80, port80}, want: "0:Running/True 1:NodePorts"},
		"a volume that is not attached": {pods: []string{"spec: {volumes: [{name: data}]}"}, want: "0:Pending/False"},
		"no pod network": {
			pods: []string{"", "spec: {hostNetwork: true}"}, notReady: true, want: "0:Pending/False 1:Running/True",
		},
		"an ended pod makes room": {
			pods: []string{oneCore + "," + started + ", metadata: {" + deleted + "}", oneCore}, want: "0:removed 1:Running/True",
		},
		"a slow one keeps it": {
			pods: []string{
				oneCore + "," + started + ", metadata: {" + deleted + "," + annotated(kubelet.AnnotationStopAfter, "20s") + "}", oneCore,
			},
			want: "1:OutOfcpu again:20s",
		},
		"but not past its grace": {
			pods: []string{started + ", metadata: {" + deleted + "," + annotated(kubelet.AnnotationStopAfter, "1h") + "}"},
			want: "again:30s",
		},
		"a pod that only a finalizer keeps": {
			pods: []string{`metadata: {deletionTimestamp: "2026-01-01T00:00:00Z", deletionGracePeriodSeconds: 0}`},
		},
		"jobs end in their time": {
			pods: []string{
				started + ", metadata: {" + annotated(kubelet.AnnotationRunFor, "5s") + "}",
				started + ", metadata: {" + annotated(kubelet.AnnotationRunFor, "1m") + "}",
			},
			want: "0:Succeeded/False again:1m0s",
		},
		"a pod takes time to get Ready": {pods: []string{""}, times: slow, want: "0:Running/False again:14s"},
		"which counts from its containers' start": {
			pods: []string{`status: {phase: Running, startTime: "2026-01-01T00:00:00Z",
				containerStatuses: [{state: {running: {startedAt: "2026-01-01T00:00:08Z"}}}]}`},
			times: slow, want: "again:12s",
		},
		"and then it is": {
			pods: []string{`status: {phase: Running, startTime: "2026-01-01T00:00:06Z"}`}, times: slow, want: "0:Running/True",
		},
		"a pod takes time to stop": {pods: []string{started + ", metadata: {" + deleted + "}"}, times: slow, want: "again:12s"},
		"annotations override both times": {
			pods: []string{
				started + ", metadata: {" + deleted + "," + annotated(kubelet.AnnotationStopAfter, "0s") + "}",
				"metadata: {" + annotated(kubelet.AnnotationReadyAfter, "0s") + "}",
			},
			times: slow, want: "0:removed 1:Running/True",
		},
		"a Job's deleted pod fails first": {
			pods: []string{started + ", metadata: {finalizers: [job], " + deleted + "}"}, want: "0:Failed/False",
		},
		"an unready pod": {
			pods: []string{started + ", metadata: {" + annotated(kubelet.AnnotationReady, "false") + "}"}, want: "0:Running/False",
		},
	} {
		t.Run(name, func(t *testing.T) {
			now, i := start.Add(10*time.Second), instance("m5.large", withKubelet("config: {maxPods: 2}"))
			k, node := boot(t, i)
			if !test.notReady {
				node, _ = k.Report(node, i, start, now)
			}
			pods := make([]*corev1.Pod, len(test.pods))
			for at, fields := range test.pods {
				if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), &pods[at]); err != nil {
					t.Fatal(err)
				}
				pods[at].Name = fmt.Sprint(at)
			}
			mounted := func(pod *corev1.Pod) bool { return len(pod.Spec.Volumes) == 0 }
			if got := outcome(test.times.SyncPods(node, pods, mounted, now)); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}
