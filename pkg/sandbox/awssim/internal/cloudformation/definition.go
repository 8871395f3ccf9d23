package cloudformation

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
)

// definition is what a stack is meant to be.
type definition struct {
	*template
	body string
	tags core.Tags
	// needs holds what each resource depends on.
	needs map[string][]string
}

// define checks a request. An update that states no tags keeps the stack's.
func (s *stack) define(in stackInput) (*definition, error) {
	d := &definition{body: in.TemplateBody, tags: in.Tags}
	if d.body == "" {
		return nil, invalid("The simulator needs a TemplateBody: it has no S3 to fetch a TemplateURL from.")
	}
	if in.Tags == nil {
		d.tags = lo.FromPtr(s.target).tags
	}
	var err error
	if d.template, err = parseTemplate(d.body); err != nil {
		return nil, err
	}
	if err := d.findNeeds(); err != nil {
		return nil, invalid("Template format error: %v", err)
	}
	return d, d.checkCapabilities(in.Capabilities)
}

func (d *definition) findNeeds() error {
	d.needs = lo.MapValues(d.Resources, func(r declaration, _ string) []string { return append(references(r.Properties), r.DependsOn...) })
	used := lo.Flatten(core.Sorted(d.needs))
	for _, output := range core.Sorted(d.Outputs) {
		used = append(used, references(output.Value)...)
	}
	if unresolved := lo.Without(lo.Uniq(used), lo.Keys(d.needs)...); len(unresolved) > 0 {
		return fmt.Errorf("unresolved resource dependencies %v", unresolved)
	}
	return checkCycles(d.needs)
}

func checkCycles(needs map[string][]string) error {
	for len(needs) > 0 {
		waiting := lo.PickBy(needs, func(_ string, others []string) bool { return lo.Some(lo.Keys(needs), others) })
		if len(waiting) == len(needs) {
			return fmt.Errorf("circular dependency between resources: %v", slices.Sorted(maps.Keys(waiting)))
		}
		needs = waiting
	}
	return nil
}

// differs reports whether an update to the definition would touch a resource or an output.
func (s *stack) differs(d *definition) bool {
	if len(d.needs) != len(s.resources) || !maps.Equal(d.tags, s.target.tags) || !reflect.DeepEqual(d.Outputs, s.target.Outputs) {
		return true
	}
	return slices.ContainsFunc(lo.Keys(d.needs), func(id string) bool {
		wanted, err := s.wanted(d, id)
		r := s.resources[id]
		return err != nil || r == nil || r.applied != wanted
	})
}

// settings is all that decides what a resource is: its evaluated properties and its stack's tags, in JSON.
type settings struct{ properties, tags string }

func (s *stack) wanted(d *definition, id string) (settings, error) {
	properties, err := s.evaluate(d.Resources[id].Properties)
	return settings{asJSON(properties), asJSON(d.tags.With(nil))}, err
}

type output struct{ OutputKey, OutputValue, Description string }

func (s *stack) evaluateOutputs() ([]output, error) {
	return lo.MapErr(slices.Sorted(maps.Keys(s.target.Outputs)), func(key string, _ int) (output, error) {
		rule := s.target.Outputs[key]
		o := output{OutputKey: key, Description: rule.Description}
		evaluated, err := s.evaluate(rule.Value)
		if err := cmp.Or(err, convert(evaluated, &o.OutputValue)); err != nil {
			return o, fmt.Errorf("the output %s does not evaluate to a string: %w", key, err)
		}
		return o, nil
	})
}
