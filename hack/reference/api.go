package main

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/samber/lo"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/crds"
)

type (
	field      = apiextensionsv1.JSONSchemaProps
	definition = apiextensionsv1.CustomResourceDefinition
)

func apiPages() []*page {
	definitions := lo.Must(crds.All())
	// Provisioner and Machine come first, so their pages hold the sections that several kinds share.
	weight := func(crd *definition) int {
		return lo.ValueOr(map[string]int{"Provisioner": 1, "Machine": 2}, crd.Spec.Names.Kind, 3)
	}
	slices.SortStableFunc(definitions, func(a, b *definition) int { return cmp.Compare(weight(a), weight(b)) })
	var earlier []section
	return lo.Map(definitions, func(crd *definition, _ int) *page {
		version, kind := crd.Spec.Versions[0], crd.Spec.Names.Kind
		root := version.Schema.OpenAPIV3Schema
		name := strings.ToLower(kind)
		p := kindPage{page: newPage(name, kind, oneLine(root.Description), weight(crd)), url: "/reference/" + name + "/", earlier: earlier}
		p.add("`apiVersion: %s/%s`, `kind: %s`. It belongs to no namespace.", crd.Spec.Group, version.Name, kind)
		p.object("spec", root.Properties["spec"])
		if status, found := root.Properties["status"]; found {
			p.object("status", status)
		}
		earlier = append(earlier, p.own...)
		return p.page
	})
}

// section is where an object's fields are described.
type section struct {
	object    field
	url, path string
}

type kindPage struct {
	*page
	url string
	// earlier holds the sections of the pages before this one.
	earlier, own []section
}

// object adds a section for an object, and then one for each object in it that no earlier page has.
func (p *kindPage) object(path string, object field) {
	p.own = append(p.own, section{object, p.url, path})
	p.add("## %s {#%s}", path, anchor(path))
	p.table("Field", "Type", "Description")
	var inner []string
	rules := rulesOf("", object)
	for _, name := range slices.Sorted(maps.Keys(object.Properties)) {
		f := object.Properties[name]
		kind, held := typeOf(f), element(f)
		isObject := len(held.Properties) > 0 && name != "conditions" // Conditions are Kubernetes' own type.
		if isObject {
			url := p.described(path+"."+name, held)
			if url == "" {
				inner = append(inner, name)
			}
			kind = fmt.Sprintf("[%s](%s#%s)", kind, url, anchor(path+"."+name))
		}
		if !isObject || f.Items != nil { // An object's own rules are in its section.
			rules = append(rules, rulesOf(name, f)...)
		}
		p.row(code(name), kind, prose(f.Description)+constraints(f, slices.Contains(object.Required, name)))
	}
	if len(rules) > 0 {
		p.add("Rules:\n")
		slices.Sort(rules)
		p.text.WriteString(strings.Join(slices.Compact(rules), ""))
	}
	for _, name := range inner {
		p.object(path+"."+name, element(object.Properties[name]))
	}
}

// described returns the URL of an earlier page that has the same object at the same path, or "".
func (p *kindPage) described(path string, object field) string {
	same, _ := lo.Find(p.earlier, func(s section) bool {
		return s.path == path && reflect.DeepEqual(s.object.Properties, object.Properties) &&
			reflect.DeepEqual(s.object.XValidations, object.XValidations)
	})
	return same.url
}

// rulesOf returns a field's CEL rules as Markdown list items. Like the API server, it puts the field's name before each
// message.
func rulesOf(name string, f field) []string {
	return lo.Map(f.XValidations, func(rule apiextensionsv1.ValidationRule, _ int) string {
		subject := strings.TrimPrefix(name+rule.FieldPath, ".")
		if subject != "" {
			subject = code(subject) + ": "
		}
		return "- " + subject + cmp.Or(prose(rule.Message), code(rule.Rule)) + "\n"
	})
}

func anchor(path string) string { return strings.ToLower(strings.ReplaceAll(path, ".", "-")) }

// element returns what a list or map holds, and any other field itself.
func element(f field) field {
	switch {
	case f.Items != nil:
		return element(*f.Items.Schema)
	case f.AdditionalProperties != nil && f.AdditionalProperties.Schema != nil:
		return element(*f.AdditionalProperties.Schema)
	default:
		return f
	}
}

func typeOf(f field) string {
	switch {
	case f.Type == "" && f.Pattern != "" && f.AdditionalProperties != nil:
		return "string, or map of " + typeOf(*f.AdditionalProperties.Schema)
	case f.XIntOrString:
		return "number or string"
	case f.Items != nil:
		return "list of " + typeOf(*f.Items.Schema)
	case f.AdditionalProperties != nil && f.AdditionalProperties.Schema != nil:
		return "map of " + typeOf(*f.AdditionalProperties.Schema)
	case f.Format == "date-time":
		return "time"
	default:
		return f.Type
	}
}

func constraints(f field, required bool) string {
	var text strings.Builder
	plain := func(value apiextensionsv1.JSON, _ int) string { return code(strings.Trim(string(value.Raw), `"`)) }
	if values := element(f).Enum; len(values) > 0 {
		text.WriteString(" One of " + strings.Join(lo.Map(values, plain), ", ") + ".")
	}
	if f.Minimum != nil {
		fmt.Fprintf(&text, " At least %.0f.", *f.Minimum)
	}
	if f.Maximum != nil {
		fmt.Fprintf(&text, " At most %.0f.", *f.Maximum)
	}
	if most := cmp.Or(f.MaxItems, f.MaxProperties); most != nil {
		fmt.Fprintf(&text, " At most %d entries.", *most)
	}
	if f.Default != nil && string(f.Default.Raw) != "{}" {
		text.WriteString(" Default: " + plain(*f.Default, 0) + ".")
	} else if required {
		text.WriteString(" Required.")
	}
	return text.String()
}
