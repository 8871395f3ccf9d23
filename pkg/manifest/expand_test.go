package manifest_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func object(apiVersion, kind, metadata, rest string) string {
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {%s}, %s}\n", apiVersion, kind, metadata, rest)
}

func ownedBy(kind, name string) string {
	return fmt.Sprintf(", ownerReferences: [{kind: %s, name: %s, controller: true}]", kind, name)
}

func pod(metadata, node, phase string) string {
	return object("v1", "Pod", metadata, fmt.Sprintf("spec: {nodeName: %q, %s}, status: {phase: %s}", node, container, phase))
}

// expanded lists the names of the pods, with new replicas as name*count, and claims in brackets.
func expanded(texts ...string) (string, error) {
	set, err := read(texts...)
	if err != nil {
		return "", err
	}
	expansion, err := set.Expand()
	if err != nil {
		return "", err
	}
	var all []string
	for _, object := range expansion.Objects {
		switch object := object.(type) {
		case *corev1.Pod:
			all = append(all, object.Name)
		case *corev1.PersistentVolumeClaim:
			all = append(all, "["+object.Name+"]")
		}
	}
	for _, replicas := range expansion.Replicas {
		all = append(all, fmt.Sprint(replicas.Name, "*", replicas.Count))
	}
	return strings.Join(all, " "), nil
}

func TestWorkloadsExpand(t *testing.T) {
	const template = "template: {spec: {" + container + "}}"
	webPods := pod("name: p"+ownedBy("ReplicaSet", "web-abc"), "", "Pending") +
		pod("name: r"+ownedBy("ReplicaSet", "web-abc"), "n", "Running")
	replicaSet := object("apps/v1", "ReplicaSet", "name: web-abc"+ownedBy("Deployment", "web"), "spec: {replicas: 2, "+template+"}")
	export := deployment("web, uid: u", "replicas: 2", container) + replicaSet + webPods
	statefulSet := object("apps/v1", "StatefulSet", "name: db",
		"spec: {replicas: 2, volumeClaimTemplates: [{metadata: {name: data}}], "+template+"}")
	job := func(spec, status string) string {
		return object("batch/v1", "Job", "name: job", "spec: {"+template+", "+spec+"}, status: {"+status+"}")
	}
	cronJob := func(metadata string) string {
		return object("batch/v1beta1", "CronJob", metadata, "spec: {jobTemplate: {spec: {parallelism: 2, "+template+"}}}")
	}
	for name, c := range map[string]struct {
		layers []string
		want   string
	}{
		"one replica by default": {[]string{deployment("web", "", container)}, "web*1"},
		"scaled to zero":         {[]string{deployment("web", "replicas: 0", container)}, ""},
		"an autoscaler's minimum": {
			[]string{
				deployment("web", "", container) + object("autoscaling/v1", "HorizontalPodAutoscaler",
					"name: h", "spec: {minReplicas: 4, scaleTargetRef: {kind: Deployment, name: web}}"),
			},
			"web*4",
		},
		"an export counts once":       {[]string{export}, "p r"},
		"without its ReplicaSets too": {[]string{deployment("web", "replicas: 3", container) + webPods}, "p r web*1"},
		"without its Deployments too": {[]string{replicaSet + webPods}, "p r"},
		"a failed pod is replaced": {
			[]string{replicaSet + pod("name: f"+ownedBy("ReplicaSet", "web-abc"), "n", "Failed")}, "f web-abc*2",
		},
		"scaling up":                    {[]string{export, deployment("web", "replicas: 5", container)}, "p r web*3"},
		"scaling down":                  {[]string{export, deployment("web", "replicas: 1", container)}, "r"},
		"new requests replace the pods": {[]string{export, deployment("web", "", requesting("cpu: 2"))}, "web*2"},
		"claim templates":               {[]string{statefulSet}, "[data-db-0] db-0 [data-db-1] db-1"},
		"a StatefulSet's missing pod": {
			[]string{statefulSet + pod("name: db-1"+ownedBy("StatefulSet", "db"), "n", "Running")}, "db-1 [data-db-0] db-0",
		},
		"namesakes get distinct pods": {
			[]string{deployment("db", "", container) + statefulSet}, "[data-db-0] db-0 [data-db-1] db-1 db.deployment*1",
		},
		"a Job's last completions":    {[]string{job("parallelism: 5, completions: 10", "succeeded: 8")}, "job*2"},
		"a finished Job":              {[]string{job("", `conditions: [{type: Complete, status: "True"}]`)}, ""},
		"a Job's status out of range": {[]string{job("", "succeeded: 1, active: -9")}, ""},
		"a suspended Job":             {[]string{job("suspend: true", "")}, ""},
		"a CronJob runs once":         {[]string{cronJob("name: nightly")}, "nightly*2"},
		"but not in an export":        {[]string{cronJob("name: nightly, uid: u")}, ""},
	} {
		if got, err := expanded(c.layers...); err != nil || got != c.want {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}
