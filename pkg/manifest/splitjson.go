package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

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
			j = s.stream(io.MultiReader(j.Buffered(), j.remaining.R))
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
	*json.Decoder
	// remaining limits how much more may be read for the current value.
	remaining *io.LimitedReader
}

func (s splitter) stream(in io.Reader) jsonStream {
	room := &io.LimitedReader{R: in, N: MaxJSONBytes}
	return jsonStream{s, json.NewDecoder(room), room}
}

// next reads a value as a part's text.
func (j jsonStream) next(into *part) error {
	j.remaining.N = MaxJSONBytes
	return j.Decode((*json.RawMessage)(&into.text))
}

func (j jsonStream) wrapError(at part, err error) error {
	if j.remaining.N == 0 {
		return withName(at.source(), errJSONTooLarge)
	}
	return fmt.Errorf("%s: invalid JSON: %w", at.source(), err)
}

// list yields the items of an array or a List.
func (j jsonStream) list(at part) error {
	switch open, _ := j.Token(); open {
	case json.Delim('['):
		return j.items(at)
	case json.Delim('{'):
		return j.listFields(at)
	default:
		return withName(at.source(), errJSONTooLarge)
	}
}

// listFields reads up to the closing brace.
func (j jsonStream) listFields(at part) error {
	var list metav1.TypeMeta
	targets := map[json.Token]any{"apiVersion": &list.APIVersion, "kind": &list.Kind, "metadata": new(json.RawMessage)}
	for hasItems := false; ; {
		switch key, err := j.Token(); {
		case err != nil:
			return j.wrapError(at, err)
		case key == json.Delim('}') && hasItems:
			j.implied[at.source()] = itemType(list)
			return nil
		case key == "items":
			if open, _ := j.Token(); open != json.Delim('[') {
				return withName(at.source(), errJSONTooLarge)
			}
			hasItems = true
			at.implied = j.implied[at.source()]
			if err := j.items(at); err != nil {
				return err
			}
		case targets[key] == nil:
			return withName(at.source(), errJSONTooLarge)
		default:
			if err := j.Decode(targets[key]); err != nil {
				return j.wrapError(at, err)
			}
		}
	}
}

// items reads up to the closing bracket.
func (j jsonStream) items(list part) error {
	for item := list; j.More(); {
		item.item++
		if err := j.next(&item); err != nil {
			return j.wrapError(item, err)
		}
		if err := j.yield(item); err != nil {
			return err
		}
	}
	if _, err := j.Token(); err != nil {
		return j.wrapError(list, err)
	}
	return nil
}

// countJSONItems returns the length of a List or an array, and 0 for anything else.
func countJSONItems(text []byte) int {
	var list struct {
		Items []struct{} `json:"items"`
	}
	text = bytes.TrimSpace(text)
	switch { // Errors are left for the parser to report.
	case text[0] == '[':
		_ = json.Unmarshal(text, &list.Items)
	case bytes.Contains(text, []byte(`"items"`)):
		_ = json.Unmarshal(text, &list)
	}
	return len(list.Items)
}
