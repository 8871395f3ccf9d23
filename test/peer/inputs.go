package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/fleetwright/fleetwright/pkg/manifest"
	"github.com/fleetwright/fleetwright/test/fixtures/workloads"
)

// input is pending pods for an empty cluster.
type input struct {
	name string
	*workloads.Workload
}

func inputsOf(o options) ([]input, error) {
	names, load := o.files, read
	if len(names) == 0 {
		names, load = strings.Split(o.suite, ","), func(name string) (input, error) { return generate(name, o.seed) }
	}
	var inputs []input
	for _, name := range names {
		in, err := load(name)
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, in)
	}
	return inputs, nil
}

func generate(name string, seed uint64) (input, error) {
	kind, size, _ := strings.Cut(name, ":")
	pods, err := strconv.Atoi(size)
	if err != nil || pods < 1 || pods > manifest.MaxPods || !slices.Contains(workloads.Kinds(), workloads.Kind(kind)) {
		return input{}, fmt.Errorf("%q is not kind:pods, with a kind among %v", name, workloads.Kinds())
	}
	return input{name, workloads.Generate(workloads.Kind(kind), pods, seed)}, nil
}

func read(path string) (input, error) {
	w, err := workloads.Read(path)
	return input{strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), w}, err
}
