package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// splitJSON takes apart a long List or array, or a long run of values as jq prints them.
func (s splitter) splitJSON(at part, in io.Reader) error {
	j := s.stream(in)
	for at.value = 1; ; at.value++ {
		err := j.next(&at)
		switch {
		case err == nil:
			err = s.yield(at)
		case j.remaining.N == 0: // Start on the value again, this time from within.
			j = s.stream(io.MultiReader(bytes.NewReader(j.UnreadBuffer()), j.remaining.R))
			err = j.list(at)
		case errors.Is(err, io.EOF):
			return nil
		default:
			err = j.wrapError(at, err)
		}
		if err != nil {
			return err
		}
	}
}

type jsonStream struct {
	splitter
	*jsontext.Decoder
	// remaining limits how much more may be read for the current value.
	remaining *io.LimitedReader
}

func (s splitter) stream(in io.Reader) jsonStream {
	remaining := &io.LimitedReader{R: in, N: MaxJSONBytes}
	return jsonStream{s, jsontext.NewDecoder(remaining, lenient), remaining}
}

// next reads a value as a part's text, which holds until the next read.
func (j jsonStream) next(into *part) (err error) {
	j.remaining.N = MaxJSONBytes
	into.text, err = j.ReadValue()
	return err
}

func (j jsonStream) wrapError(at part, err error) error {
	if j.remaining.N == 0 {
		return withName(at.source(), errJSONTooLarge)
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		err = syntax.Err // Its offset would mislead, since the indentation is gone.
	}
	return fmt.Errorf("%s: invalid JSON: %w", at.source(), err)
}

// list yields the items of an array or a List.
func (j jsonStream) list(at part) error {
	switch open, _ := j.ReadToken(); open.Kind() {
	case '[':
		return j.items(at)
	case '{':
		return j.listFields(at)
	default:
		return withName(at.source(), errJSONTooLarge)
	}
}

// listFields reads up to the closing brace.
func (j jsonStream) listFields(at part) error {
	var list metav1.TypeMeta
	targets := map[string]any{"apiVersion": &list.APIVersion, "kind": &list.Kind, "metadata": new(jsontext.Value)}
	for hasItems := false; ; {
		switch key, err := j.ReadToken(); {
		case err != nil:
			return j.wrapError(at, err)
		case key.Kind() == '}' && hasItems:
			j.implied[at.source()] = itemType(list)
			return nil
		case key.String() == "items":
			if open, _ := j.ReadToken(); open.Kind() != '[' {
				return withName(at.source(), errJSONTooLarge)
			}
			hasItems = true
			at.implied = j.implied[at.source()]
			if err := j.items(at); err != nil {
				return err
			}
		case targets[key.String()] == nil:
			return withName(at.source(), errJSONTooLarge)
		default:
			if err := jsonv2.UnmarshalDecode(j.Decoder, targets[key.String()]); err != nil {
				return j.wrapError(at, err)
			}
		}
	}
}

// items reads up to the closing bracket.
func (j jsonStream) items(list part) error {
	for item := list; j.PeekKind() != ']'; {
		item.item++
		if err := j.next(&item); err != nil {
			return j.wrapError(item, err)
		}
		if err := j.yield(item); err != nil {
			return err
		}
	}
	if _, err := j.ReadToken(); err != nil {
		return j.wrapError(list, err)
	}
	return nil
}

// anyValue decodes from any value, and takes no memory.
type anyValue struct{}

// UnmarshalJSON keeps nothing.
func (*anyValue) UnmarshalJSON([]byte) error { return nil }

// countJSONItems returns the length of a List or an array, and 0 for anything else.
func countJSONItems(text []byte) int {
	var list struct {
		Items []anyValue `json:"items"`
	}
	text = bytes.TrimSpace(text)
	switch { // Errors are left for the parser to report.
	case text[0] == '[':
		_ = jsonv2.Unmarshal(text, &list.Items, lenient)
	case bytes.Contains(text, []byte(`"items"`)):
		_ = jsonv2.Unmarshal(text, &list, lenient)
	}
	return len(list.Items)
}
