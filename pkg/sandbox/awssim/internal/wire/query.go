// Package wire reads and writes AWS's protocols.
//
// A field's name on the wire is its Go name, with initialisms as AWS spells them. The tag `query` gives another
// name in requests, and `xml` another in replies. A map is a list of keys and values, as tags are.
package wire

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// parameter is one level of a query's dotted names, in lower case.
type parameter struct {
	name     string
	values   []string
	children map[string]*parameter
}

// DecodeQuery fills the struct that into points to. Parameters that it has no field for are passed over.
func DecodeQuery(form url.Values, into any) error {
	root := &parameter{}
	for name, values := range form {
		at := root
		for part := range strings.SplitSeq(strings.ToLower(name), ".") {
			at = at.child(part)
		}
		at.name, at.values = name, values
	}
	return root.decode(reflect.ValueOf(into).Elem())
}

func (p *parameter) child(name string) *parameter {
	if p.children == nil {
		p.children = map[string]*parameter{}
	}
	if p.children[name] == nil {
		p.children[name] = &parameter{}
	}
	return p.children[name]
}

func (p *parameter) decode(into reflect.Value) error {
	switch kind := into.Kind(); {
	case kind == reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return p.decode(into.Elem())
	case kind == reflect.Slice:
		return p.decodeList(into)
	case kind == reflect.Map:
		return p.decodePairs(into)
	case kind == reflect.Struct && into.Type() != reflect.TypeFor[time.Time]():
		return p.decodeStruct(into)
	case len(p.values) == 0:
		return nil
	}
	if err := parseScalar(p.values[0], into); err != nil {
		return fmt.Errorf("invalid value '%s' for %s", p.values[0], p.name)
	}
	return nil
}

func (p *parameter) decodeStruct(into reflect.Value) error {
	for _, f := range fieldsOf(into.Type()) {
		if child := p.children[f.query]; child != nil {
			if err := child.decode(into.FieldByIndex(f.index)); err != nil {
				return err
			}
		}
	}
	return nil
}

// members reads EC2's Name.1, the other services' Name.member.1, and REST's repeated name.
func (p *parameter) members() []*parameter {
	if member := p.children["member"]; member != nil {
		p = member
	}
	var list []*parameter
	for _, value := range p.values {
		if value != "" {
			list = append(list, &parameter{name: p.name, values: []string{value}})
		}
	}
	byNumber := func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) }
	for _, number := range slices.SortedFunc(maps.Keys(p.children), byNumber) {
		list = append(list, p.children[number])
	}
	return list
}

func (p *parameter) decodeList(into reflect.Value) error {
	members := p.members()
	into.Set(reflect.MakeSlice(into.Type(), len(members), len(members)))
	for i, member := range members {
		if err := member.decode(into.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

func (p *parameter) decodePairs(into reflect.Value) error {
	var pairs []struct{ Key, Value string }
	if err := p.decodeList(reflect.ValueOf(&pairs).Elem()); err != nil {
		return err
	}
	byKey := map[string]string{}
	for _, pair := range pairs {
		if _, repeated := byKey[pair.Key]; repeated {
			return fmt.Errorf("duplicate tag key '%s' specified", pair.Key)
		}
		byKey[pair.Key] = pair.Value
	}
	into.Set(reflect.ValueOf(byKey).Convert(into.Type()))
	return nil
}

func parseScalar(text string, into reflect.Value) (err error) {
	switch target := into.Addr().Interface().(type) {
	case *string:
		*target = text
	case *bool:
		*target, err = strconv.ParseBool(text)
	case *int:
		*target, err = strconv.Atoi(text)
	case *float64:
		*target, err = strconv.ParseFloat(text, 64)
	case *time.Time:
		*target, err = time.Parse(time.RFC3339Nano, text)
	default:
		err = errors.ErrUnsupported
	}
	return err
}
