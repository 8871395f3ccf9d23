package manifest_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/samber/lo"
	"sigs.k8s.io/yaml"

	"github.com/fleetwright/fleetwright/pkg/manifest"
)

// input writes a file piece by piece, since Linux counts this process's peak memory towards its child's.
type input func(io.Writer)

func repeated(head, item string, times int, tail string) input {
	return func(out io.Writer) {
		fmt.Fprint(out, head)
		for i := range times {
			fmt.Fprint(out, strings.ReplaceAll(item, "$N", fmt.Sprint(i)))
		}
		fmt.Fprint(out, tail)
	}
}

func once(text string) input { return repeated(text, "", 0, "") }

func nodePools(count int, rest string) input {
	return repeated("", object("karpenter.sh/v1", "NodePool", "name: p$N", "spec: {}"), count, rest)
}

// BenchmarkRefusal gives the built command input that is past a limit.
func BenchmarkRefusal(b *testing.B) {
	const item = `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"n$N"}}`
	const pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec: ["
	program := build(b)
	for _, c := range []struct {
		name  string
		input input
		want  string
	}{
		{"replicas", once(deployment("web", "replicas: 2000000000", container)), "limit of 1000000 pods"},
		{"pods-of-many-workloads", repeated("", deployment("web$N", "replicas: 101", container), 10_000, ""), "limit of 1000000 pods"},
		{"aliases", once(aliasBomb()), "aliases expand"},
		{"brackets", repeated("", "[", 1_000_000, ""), "max depth"},
		{"size", repeated(pod, "a,", 4_000_000, "]"), "limit of 3 MiB"},
		{"values", repeated(pod, "a,", manifest.MaxYAMLBytes/2-len(pod), "]"), "limit of 250000 values"},
		{"documents", repeated("", "---\n"+namespace("n$N"), manifest.MaxObjects+1, ""), "limit of 1000000 objects"},
		{"items-of-one-list", repeated(`{"items":[`, item+",", manifest.MaxObjects, "{}]}"), "limit of 1000000 objects"},
		{"items-of-many-lists", repeated("", "---\nitems:\n"+strings.Repeat("- "+item+"\n", 1000), 1001, ""), "limit of 1000000 objects"},
		{"pools", nodePools(manifest.MaxNodeSources+1, ""), "Provisioners and pools"},
	} {
		b.Run(c.name, func(b *testing.B) { plan(b, program, save(b, c.input), 1, c.want) })
	}
	b.Run("endless-pipe", func(b *testing.B) { plan(b, program, "/dev/zero", 1, "limit of 1 GiB") })
}

// BenchmarkLargeInput gives the built command large input that is within the limits.
func BenchmarkLargeInput(b *testing.B) {
	program := build(b)
	b.Run("pools", func(b *testing.B) {
		plan(b, program, save(b, nodePools(manifest.MaxNodeSources, deployment("web", "replicas: 1000", requesting("cpu: 1")))),
			0, "for 1,000 pods")
	})
	b.Run("export-json", func(b *testing.B) {
		item := func(object any) []byte { return lo.Must(json.MarshalIndent(object, "        ", "    ")) }
		plan(b, program, save(b, export(item, `{"apiVersion": "v1", "items": [`, ",\n", `], "kind": "List"}`)), 0, "planned afresh")
	})
	b.Run("export-yaml", func(b *testing.B) {
		item := func(object any) []byte { return lo.Must(yaml.Marshal([]any{object})) }
		plan(b, program, save(b, export(item, "apiVersion: v1\nitems:\n", "", "kind: List\n")), 0, "planned afresh")
	})
}

// export is a List of 5,000 nodes, and 150,000 pods of 3,001 workloads.
func export(item func(any) []byte, head, between, tail string) input {
	const nodes, podsPerNode, workloads = 5000, 30, 3001
	template := func(path string) string {
		var object any
		lo.Must0(yaml.Unmarshal(lo.Must(os.ReadFile(path)), &object))
		return string(item(object))
	}
	node, pod := template("testdata/node.yaml"), template("testdata/pod.yaml")
	return func(out io.Writer) {
		fmt.Fprint(out, head)
		for i := range nodes * podsPerNode {
			host, workload := i/podsPerNode, i%workloads
			values := map[string]any{
				"NODE": host, "ZONE": string("abc"[host%3]), "APP": workload, "POD": i, "CPU": fmt.Sprint(100+workload%7*50, "m"),
			}
			text := pod
			if i%podsPerNode == 0 {
				text = node + between + text
			}
			if i > 0 {
				text = between + text
			}
			fmt.Fprint(out, os.Expand(text, func(name string) string { return fmt.Sprint(values[name]) }))
		}
		fmt.Fprint(out, tail)
	}
}

func build(b *testing.B) string {
	program := filepath.Join(b.TempDir(), "fleetwright")
	if said, err := exec.Command("go", "build", "-o", program, "../../cmd/fleetwright").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, said)
	}
	return program
}

func save(b *testing.B, write input) string {
	file := lo.Must(os.Create(filepath.Join(b.TempDir(), "input")))
	out := bufio.NewWriter(file)
	write(out)
	lo.Must0(out.Flush())
	lo.Must0(file.Close())
	return file.Name()
}

// plan checks how the command ends, and reports its CPU time and peak memory.
func plan(b *testing.B, program, path string, status int, want string) {
	for b.Loop() {
		command := exec.Command(program, "plan", "-f", path)
		said, err := command.CombinedOutput()
		ended := command.ProcessState
		if ended.ExitCode() != status || !strings.Contains(string(said), want) {
			b.Fatalf("want status %d and %q, got %v\n%.2000s", status, want, err, said)
		}
		b.ReportMetric((ended.UserTime() + ended.SystemTime()).Seconds(), "cpu-s")
		b.ReportMetric(float64(ended.SysUsage().(*syscall.Rusage).Maxrss)/1024, "peak-MiB")
	}
	b.ReportMetric(float64(lo.Must(os.Stat(path)).Size())/(1<<20), "file-MiB")
}
