// Package layers_test checks which packages may import which. Nothing else does.
package layers_test

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	module  = "github.com/fleetwright/fleetwright/"
	awsSDK  = "github.com/aws/"
	clients = "k8s.io/client-go/|sigs.k8s.io/controller-runtime"
	// volumeMatching is kube-scheduler's own matching of claims, which is pure. Its package imports client-go for others.
	volumeMatching = "k8s.io/component-helpers/storage/volume"
	// deviceAllocation is likewise kube-scheduler's own allocator of devices.
	deviceAllocation = "k8s.io/dynamic-resource-allocation/"
)

// layers lists the folders from the bottom up. A package imports only from its own folder and from earlier ones.
// It belongs to the last folder that contains it.
var layers = []string{
	"pkg/apis",
	"pkg/metrics",
	"pkg/catalog",
	"pkg/internal/names",
	"pkg/internal/version",
	"pkg/internal/words",
	"pkg/internal/fingerprint",
	"pkg/internal/schedule",
	"pkg/devices",
	"pkg/cluster",
	"pkg/internal/headroom",
	"pkg/cluster/state",
	"pkg/internal/budgets",
	"pkg/internal/eviction",
	"pkg/history",
	"pkg/backoff",
	"pkg/scheduling",
	"pkg/spend",
	"pkg/disruption",
	"pkg/cloud",
	"pkg/drain",
	"pkg/scaledown",
	"pkg/repack",
	"pkg/manifest",
	"pkg/cloud/aws",
	"pkg/karpenter",
	"pkg/assume",
	"pkg/settings",
	"pkg/loop",
	"pkg/machines",
	"pkg/controllers",
	"pkg/operator",
	"pkg/sandbox",
	"pkg/cli",
	"cmd",
	"hack",
	"test",
}

func TestPackagesImportOnlyFromLowerLayers(t *testing.T) {
	for name, imports := range importGraph(t) {
		if !strings.HasPrefix(name, module) {
			continue
		}
		own := layerOf(name)
		if own < 0 {
			t.Errorf("%s is in no layer", name)
			continue
		}
		for _, imported := range imports {
			if layerOf(imported) > own {
				t.Errorf("%s imports %s, which is in a higher layer", name, imported)
			}
		}
	}
}

func TestPackagesNeverReachWhatIsForbiddenToThem(t *testing.T) {
	const (
		pure = module + "pkg/(apis|catalog|devices|cluster|backoff|scheduling|disruption|drain|scaledown|" +
			"repack|spend|history|machines|internal|cloud$|cloud/aws/userdata)"
		controller = module + "pkg/(metrics|internal|cluster|backoff|scheduling|disruption|drain|scaledown|manifest|cloud|settings|loop|" +
			"history|devices)"
	)
	imports := importGraph(t)
	for _, rule := range []struct{ why, from, never string }{
		{"deciding is pure", pure, awsSDK + "|" + clients},
		{"controllers reach AWS through pkg/cloud", module + "pkg/controllers", awsSDK},
		{"the controller never reaches the sandbox", module + "cmd/controller", module + "pkg/sandbox"},
		{"the sandbox shares no mistake with the controller", module + "pkg/sandbox", controller},
	} {
		from, never := regexp.MustCompile("^"+rule.from), regexp.MustCompile("^("+rule.never+")")
		checked := 0
		for name := range imports {
			if !from.MatchString(name) {
				continue
			}
			checked++
			if chain := chainTo(never, name, imports, map[string]bool{}); chain != nil {
				t.Errorf("%s, but: %s", rule.why, strings.ReplaceAll(strings.Join(chain, " imports "), module, ""))
			}
		}
		if checked == 0 {
			t.Errorf("no package matches %s", rule.from)
		}
	}
}

// layerOf returns a package's index in layers, or -1.
func layerOf(name string) int {
	for i, folder := range slices.Backward(layers) {
		if strings.HasPrefix(name+"/", module+folder+"/") {
			return i
		}
	}
	return -1
}

// importGraph gives the imports of the module's packages and of all that they need, without those of tests.
func importGraph(t *testing.T) map[string][]string {
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")
	list.Dir, list.Stderr = "../..", t.Output()
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	imports := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
		imports[fields[0]] = fields[1:]
	}
	return imports
}

// chainTo returns the imports that lead from a package to a forbidden one, or nil.
func chainTo(forbidden *regexp.Regexp, name string, imports map[string][]string, seen map[string]bool) []string {
	if forbidden.MatchString(name) {
		return []string{name}
	}
	if seen[name] || name == volumeMatching || strings.HasPrefix(name, deviceAllocation) {
		return nil
	}
	seen[name] = true
	for _, next := range imports[name] {
		if chain := chainTo(forbidden, next, imports, seen); chain != nil {
			return slices.Insert(chain, 0, name)
		}
	}
	return nil
}
