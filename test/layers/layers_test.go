// Package layers_test checks the direction of imports through any number of steps. The linter sees only the first.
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
)

func TestImportsPointOneWay(t *testing.T) {
	imports := importGraph(t)
	for _, rule := range []struct{ why, from, never string }{
		{"deciding is pure", module + "(pkg/(apis|catalog|cluster|backoff|scheduling|disruption|drain|cloud$)|internal/(machines|userdata))", awsSDK + "|" + clients},
		{"controllers reach AWS through pkg/cloud", module + "[a-z]+/controllers/", awsSDK},
		{"the product never knows of the sandbox", module + "cmd/controller", module + "(pkg/sandbox|test/|internal/test)"},
		{"the simulator shares no mistake with the client", module + "pkg/sandbox/awssim", module + "pkg/cloud"},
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
	if seen[name] || name == volumeMatching {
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
