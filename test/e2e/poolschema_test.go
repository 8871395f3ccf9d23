package e2e

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/test/e2e/harness"
)

func objectOf(env *harness.Env, kind, spec string) *unstructured.Unstructured {
	var fields map[string]any
	env.Must(yaml.UnmarshalStrict([]byte(strings.ReplaceAll(spec, "$TEST", env.Name)), &fields))
	object := &unstructured.Unstructured{Object: map[string]any{"spec": fields}}
	object.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
	object.SetName(env.Name)
	return object
}

func wantErrors(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("want an error with %q, got %v", part, err)
		}
	}
}

func TestBadPoolsAreRefusedWithAllErrors(t *testing.T) {
	env := harness.Shared(t)
	for _, c := range []struct {
		kind, spec string
		want       []string
	}{
		{"MachinePool",
			`{instanceTypes: [m5.large, m5.large], minSize: 3, maxSize: 2, replicas: 1, autoscaling: {}, labels: {fleetwright.sh/a: b}}`,
			[]string{"not both", "spec.minSize", "from minSize to maxSize", "may appear once", "spec.labels"}},
		{"ManagedMachinePool",
			`{instanceTypes: [m5.large], diskSize: 50, updateConfig: {}, remoteAccess: {sshKeyName: k}, ` +
				`provider: {userData: x, instanceProfile: p, context: c}}`,
			[]string{
				"rule out a launch template", "exactly one of maxUnavailable",
				"public: true", "spec.provider.instanceProfile", "spec.provider.context",
			}},
		{
			"ManagedMachinePool",
			`{instanceTypes: [m5.large], version: "1.34", provider: {amiSelectorTerms: [{id: ami-1}]}}`,
			[]string{"the images decide the version"},
		},
		{"FargateProfile", `{selectors: []}`, []string{"spec.selectors"}},
		{"FargateProfile", `{selectors: [{labels: {a: b}}]}`, []string{"namespace: Required"}},
	} {
		wantErrors(t, env.Client.Create(t.Context(), objectOf(env, c.kind, c.spec), client.DryRunAll), c.want...)
	}
}

func TestImmutableFieldsAreRefusedTogether(t *testing.T) {
	env := harness.Shared(t)
	for _, c := range []struct {
		kind, before, after string
		want                []string
	}{
		{"ManagedMachinePool", `{instanceTypes: [m5.large], diskSize: 30, provider: {role: missing}}`,
			`{instanceTypes: [m5.xlarge], capacityType: spot, remoteAccess: {sshKeyName: k, public: true}, ` +
				`provider: {amiFamily: Bottlerocket, subnetSelectorTerms: [{name: a}]}}`,
			[]string{
				"instanceTypes", "capacityType", "diskSize", "remoteAccess",
				"provider.role", "provider.amiFamily", "provider.subnetSelectorTerms",
			}},
		{"FargateProfile", `{selectors: [{namespace: $TEST}], role: missing}`,
			`{selectors: [{namespace: other}], subnetSelectorTerms: [{name: a}]}`,
			[]string{"selectors", "role", "subnetSelectorTerms"}},
	} {
		env.Create(objectOf(env, c.kind, c.before))
		edit := objectOf(env, c.kind, c.after)
		patch, err := yaml.YAMLToJSON([]byte(`[{op: replace, path: /spec, value: ` + c.after + `}]`))
		env.Must(err)
		err = env.Client.Patch(t.Context(), edit, client.RawPatch("application/json-patch+json", patch))
		for _, field := range c.want {
			wantErrors(t, err, "spec."+field+": Invalid value")
		}
	}
}
