package manifest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/manifest"
)

func aliasBomb() string {
	text := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 30; i++ {
		text += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	return text
}

func TestLimitsOnText(t *testing.T) {
	aliased := func(tag string, times int) string {
		return "---\na: &a " + tag + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", times) + "]\n"
	}
	provisioner := func(spec string) string {
		return object("fleetwright.sh/v1alpha1", "Provisioner", "name: p", "spec: {"+spec+"}")
	}
	huge := strings.Repeat("x", manifest.MaxJSONBytes)
	for name, c := range map[string]struct{ text, want string }{
		"aliases of aliases":        {aliasBomb(), "aliases expand to more than"},
		"aliases of a long text":    {aliased("", 10_000), "aliases expand to more than"},
		"aliases of binary data":    {aliased("!!binary ", 100_000), "aliases expand to more than"},
		"aliases in many documents": {aliased("", 3) + aliased("", 30), "aliases expand to more than"},
		"deep JSON":                 {strings.Repeat("[", 100_000), "max depth"},
		"deep and long JSON":        {strings.Repeat(`{"a":`, manifest.MaxJSONBytes/4), "max depth"},
		"deep YAML":                 {strings.Repeat("- ", 100_000), "max depth"},
		"Lists in Lists":            {strings.Repeat(`{"kind":"List","items":[`, 20) + strings.Repeat("]}", 20), "nested deeper"},
		"a huge YAML value":         {"a: " + huge, "limit of 3 MiB"},
		"a huge comment":            {"#" + huge + "\n" + namespace("a"), "limit of 3 MiB"},
		"a huge JSON value":         {`{"a":"` + huge + `"}`, "limit of 8 MiB"},
		"a huge YAML item":          {"items:\n- {}\n- a: " + huge, "standard input:3: is larger than the limit of 3 MiB"},
		"a huge JSON item":          {`{"items":[{},{"a":"` + huge + huge + huge + `"}]}`, "items[1]: is larger than the limit of 8 MiB"},
		"two long Lists as one": {
			"kind: PodList\nitems:\n" + strings.Repeat("- {} #"+huge[:1<<20]+"\n", 4) + "kind: NodeList\n", "is a --- missing",
		},
		// The bad object shows that nothing was decoded first.
		"many documents": {"kind: Pod\n" + strings.Repeat("---\n", manifest.MaxObjects), "limit of 1000000 objects"},
		"many items": {
			`{"items":[{"kind":"Pod"},` + strings.Repeat(`{"a":"bc"},`, manifest.MaxObjects) + "{}]}", "limit of 1000000 objects",
		},
		"many short YAML Lists": {
			"kind: Pod\n" + strings.Repeat("---\nitems:\n"+strings.Repeat("  - {}\n", 1000), 1000), "limit of 1000000 objects",
		},
		"many short JSON Lists": {
			"kind: Pod\n---\n" + strings.Repeat(`{"items":[`+strings.Repeat("{},", 999)+"{}]}\n---\n", 1000),
			"limit of 1000000 objects",
		},
		"many pools": {
			strings.Repeat(object("karpenter.sh/v1", "NodePool", "name: p", ""), manifest.MaxNodeSources+1),
			"limit of 500 Provisioners and pools",
		},
		"many values": {
			`{"apiVersion":"v1","kind":"Pod","spec":{"containers":[` + strings.Repeat("{},", 300_000) + "{}]}}",
			"limit of 250000 values",
		},
		"many values in a pool": {
			`{"apiVersion":"karpenter.sh/v1","kind":"NodePool","status":[` + strings.Repeat("0,", 300_000) + "0]}",
			"limit of 250000 values",
		},
		"many faults": {
			deployment("web", "", container+", tolerations: ["+strings.Repeat("{operator: x},", 5000)+"]"),
			"tolerations[0].operator",
		},
		"many requirements": {
			provisioner("requirements: [" + strings.Repeat("{operator: x},", 20_000) + "]"), "spec.requirements: Too many",
		},
		"a huge disk": {
			provisioner(`provider: {blockDeviceMappings: [{deviceName: a, ebs: {volumeSize: "1e999999999"}}]}`),
			"volumeSize: Invalid value",
		},
		"a huge request": {deployment("web", "", requesting(`cpu: "`+strings.Repeat("9", 100_000)+`"`)), "out of range"},
		"a huge name":    {deployment(strings.Repeat("x", 100_000), "", container), "metadata.name: Too long"},
	} {
		if _, err := read(c.text); err == nil || !strings.Contains(err.Error(), c.want) || len(err.Error()) > 5000 {
			t.Errorf("%s: got %.6000v, want a short message with %q", name, err, c.want)
		}
	}
}

func TestLimitsEndTheReading(t *testing.T) {
	many := `{"apiVersion":"v1","kind":"Pod","spec":[` + strings.Repeat("0,", 300_000) + "0]}"
	_, err := read(deployment("web", "replicas: -1", container) + strings.Repeat("---\n"+many+"\n", 2))
	if errs := strings.Split(fmt.Sprint(err), "\n"); len(errs) != 2 || !strings.Contains(errs[1], "limit of") {
		t.Errorf("got %q, want the fault, and then the limit once", errs)
	}
}

func TestLimitsOnPoolsLeaveOutOtherProjectsKinds(t *testing.T) {
	_, err := read(strings.Repeat(object("cluster.x-k8s.io/v1beta1", "MachinePool", "name: p", ""), manifest.MaxNodeSources+1))
	if err != nil {
		t.Error(err)
	}
}

func TestLimitsOnPods(t *testing.T) {
	const template = ", template: {spec: {" + container + "}}}"
	most := fmt.Sprint("replicas: ", manifest.MaxPods)
	if got, err := expanded(deployment("web", most, container)); got != "web*1000000" {
		t.Errorf("at the limit, got %q, %v", got, err)
	}
	for _, text := range []string{
		deployment("web", "replicas: 2000000000", container),
		deployment("api", most, container) + deployment("web", "", container),
		object("batch/v1", "Job", "name: web", "spec: {parallelism: 2000000000"+template),
		object("apps/v1", "StatefulSet", "name: web", "spec: {replicas: 2000000000"+template),
		object("apps/v1", "StatefulSet", "name: web", "spec: {"+most+", volumeClaimTemplates: [{}, {}]"+template),
		deployment("web", "", container) + object("autoscaling/v2", "HorizontalPodAutoscaler", "name: h",
			"spec: {minReplicas: 2000000000, scaleTargetRef: {kind: Deployment, name: web}}"),
	} {
		_, err := expanded(text)
		if err == nil || !strings.Contains(err.Error(), `"default/web": spec.`) || !strings.Contains(err.Error(), "limit of 1000000 pods") {
			t.Errorf("got %v, want the workload, field and limit named", err)
		}
	}
}

// endless never ends, and leaves its reader's memory untouched so that the test needs little.
type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestLimitsOnFiles(t *testing.T) {
	sized := func(size int64) string {
		path := filepath.Join(t.TempDir(), "a.yaml")
		lo.Must0(os.WriteFile(path, nil, 0o600))
		lo.Must0(os.Truncate(path, size))
		return path
	}
	half, circle := sized(manifest.MaxFileBytes/2+1), filepath.Join(t.TempDir(), "a.yaml")
	lo.Must0(os.Symlink(circle, circle))
	for want, paths := range map[string][]string{
		"a.yaml: brings the files past the limit of 8 GiB":      {half, half},
		"a.yaml:1: is larger than the limit of 3 MiB":           {half},
		"a.yaml: brings the input past the limit of 100000":     slices.Repeat([]string{sized(0)}, manifest.MaxFiles+1),
		"a.yaml: too many levels of symbolic links":             {filepath.Dir(circle)},
		"standard input: is larger than the limit of 1 GiB for": {manifest.Stdin},
	} {
		if err := manifest.NewSet("").Read(endless{}, paths...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
