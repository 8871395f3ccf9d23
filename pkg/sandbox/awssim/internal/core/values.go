package core

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// Glob matches as filters, policies and Fargate selectors do: * is any run of characters, and ? any one.
func Glob(pattern, text string) bool {
	p, t, star, resume := 0, 0, -1, 0
	for t < len(text) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			star, resume = p, t
			p++
		case p < len(pattern) && (pattern[p] == '?' || pattern[p] == text[t]):
			p, t = p+1, t+1
		case star >= 0:
			resume++
			p, t = star+1, resume
		default:
			return false
		}
	}
	return strings.Trim(pattern[p:], "*") == ""
}

// Sorted returns a map's values in the order of their keys, so that nothing depends on the order of a map.
func Sorted[V any](byName map[string]V) []V {
	return lo.Map(slices.Sorted(maps.Keys(byName)), func(name string, _ int) V { return byName[name] })
}

// AnyOrAmong reports whether a value is in a list, where an empty list stands for every value.
func AnyOrAmong(value string, list []string) bool {
	return len(list) == 0 || slices.Contains(list, value)
}

// Overlay returns a struct with the base's value in each field that it leaves unset. All fields must be exported.
func Overlay[T any](top, base T) T {
	merged, under := reflect.ValueOf(&top).Elem(), reflect.ValueOf(base)
	for i := range merged.NumField() {
		if merged.Field(i).IsZero() {
			merged.Field(i).Set(under.Field(i))
		}
	}
	return top
}

// OneOrMany is a list that JSON may write as its only member.
type OneOrMany[T any] []T

// UnmarshalJSON reads either form.
func (l *OneOrMany[T]) UnmarshalJSON(data []byte) error {
	text := string(data)
	if !strings.HasPrefix(text, "[") {
		text = "[" + text + "]"
	}
	return DecodeStrictly(text, (*[]T)(l))
}

// DecodeStrictly reads JSON, and refuses a field that it has no place for.
func DecodeStrictly(text string, into any) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}
