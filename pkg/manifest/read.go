// Package manifest reads Kubernetes objects from files as people really have them, checks them much as the API
// server would, and expands workloads into pods.
package manifest

import (
	"io"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

// Read adds each file, folder or Stdin as a new layer. It reports many faults at once, each with its place.
func (s *Set) Read(stdin io.Reader, paths ...string) error {
	r := &reading{set: s}
	find := finder{stdin: stdin, warn: s.warn}
	layers := lo.Map(paths, func(path string, _ int) []file {
		files, err := find.find(path)
		r.faults.add(err)
		return files
	})
	// Splitting is many times as fast as decoding, so most input past a limit is refused before any is decoded.
	if r.faults.err() == nil {
		r.split(lo.Flatten(layers), r.count)
	}
	if err := r.faults.err(); err != nil {
		return err
	}
	p := parser{warn: s.warn, visit: r.add}
	for i, files := range layers {
		s.layer++
		before := r.added
		if r.split(files, p.parse); r.added == before && r.faults.err() == nil {
			s.warn(displayName(paths[i]) + ": holds no objects")
		}
	}
	return r.faults.err()
}

// reading is one call of Read.
type reading struct {
	set                       *Set
	faults                    faultList
	counted, added, suppliers int
}

// split yields the parts of the files, and goes on to the next file after a fault.
func (r *reading) split(files []file, yield func(part) error) {
	for _, file := range files {
		if r.faults.closed {
			return
		}
		r.faults.add(file.split(yield))
	}
}

func (r *reading) count(p part) error {
	if r.counted += p.objects(); r.counted > MaxObjects {
		return named(p.source(), errTooManyObjects)
	}
	return nil
}

// add goes on to the next object after a fault.
func (r *reading) add(d document) error {
	if r.added++; isSupplier(d) {
		if r.suppliers++; r.suppliers > MaxSuppliers {
			return named(d.String(), errTooManySuppliers)
		}
	}
	r.faults.add(r.set.addDocument(d))
	return lo.Ternary(r.faults.closed, errMore, nil)
}

func isSupplier(d document) bool {
	group := d.GroupVersionKind().Group
	return (group == v1alpha1.Group || group == "karpenter.sh") &&
		slices.Contains([]string{"Provisioner", "MachinePool", "ManagedMachinePool", "NodePool"}, d.Kind)
}
