package clitest

import (
	"path/filepath"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/fleetwright/fleetwright/pkg/sandbox/controlplane"
)

// Cluster is a real API server with no controllers.
type Cluster struct {
	// Kubeconfig is that of a user who may only list and watch.
	Kubeconfig string
	t          *testing.T
	client     client.Client
}

// StartCluster starts a Cluster whose user may read these resources.
func StartCluster(t *testing.T, readable string, definitions ...*apiextensionsv1.CustomResourceDefinition) *Cluster {
	plane, err := controlplane.Start(t.Context(), controlplane.Options{Dir: t.TempDir(), CRDs: definitions})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(plane.Stop)
	c := &Cluster{Kubeconfig: filepath.Join(t.TempDir(), "kubeconfig"), t: t}
	if c.client, err = client.New(plane.Config(), client.Options{}); err != nil {
		t.Fatal(err)
	}
	c.Create(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: viewer}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: viewer},
 rules: [{apiGroups: ["*"], verbs: [list, watch], resources: [` + readable + `]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: viewer},
 roleRef: {kind: ClusterRole, name: viewer}, subjects: [{kind: ServiceAccount, name: viewer, namespace: default}]}`)
	if err := plane.WriteServiceAccountKubeconfig(t.Context(), "default", "viewer", c.Kubeconfig); err != nil {
		t.Fatal(err)
	}
	return c
}

// Create creates the objects of a manifest.
func (c *Cluster) Create(manifest string) {
	c.t.Helper()
	for document := range strings.SplitSeq(strings.TrimPrefix(manifest, "---\n"), "\n---\n") {
		var object unstructured.Unstructured
		if err := yaml.Unmarshal([]byte(document), &object); err != nil {
			c.t.Fatal(err)
		}
		object.SetNamespace("default")
		if err := c.client.Create(c.t.Context(), &object); err != nil {
			c.t.Fatal(err)
		}
	}
}
