package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// part is a piece of a file that is small enough to parse whole: a document, or an item of a long List.
type part struct {
	textBlock
	file string
	// value is its position in a long run of JSON values, and item its position in a long JSON list. Both count from 1.
	value, item int
	// implied is its kind and API version, if it states none of its own.
	implied metav1.TypeMeta
}

func (p part) source() string {
	source := fmt.Sprintf("%s:%d", p.file, p.line)
	if p.value > 1 {
		source += fmt.Sprintf(": value %d", p.value)
	}
	if p.item > 0 {
		source += fmt.Sprintf(": items[%d]", p.item-1)
	}
	return source
}

// objects returns how many objects it holds, as far as that can be told without parsing YAML.
func (p part) objects() (count int) {
	switch {
	case p.item > 0:
	case startsAsJSON(p.text):
		count = countJSONItems(p.text)
	default:
		_, count = findYAMLItems(p.text)
	}
	return max(count, 1)
}

// splitter finds the parts of a file, and never holds more than one of them.
type splitter struct {
	file  string
	yield func(part) error
	// implied says what the items of each long List are, by its source. A List may give its kind after them, so
	// one pass over the file notes it for the next.
	implied map[string]metav1.TypeMeta
}

func (s splitter) split(in io.Reader) error {
	documents := newBlockScanner(in, 1, startsDocument)
	return documents.each(func(document textBlock) error {
		head := part{textBlock: document.content(), file: s.file}
		switch {
		case endsLinesWithCR(document.text) && !json.Valid(document.text):
			return withName(s.file, errOnlyCR)
		case len(document.text) <= MaxYAMLBytes:
			return s.yield(head)
		case startsAsJSON(head.text):
			documents.unindent = true // It is two thirds of an export, and the decoder is slow to pass over it.
			return s.splitJSON(head, io.MultiReader(bytes.NewReader(head.text), documents))
		default:
			return s.splitYAML(head, io.MultiReader(bytes.NewReader(head.text), documents))
		}
	})
}

var errOnlyCR = errors.New("its lines end in a carriage return alone; save it with LF or CRLF line ends")

func endsLinesWithCR(text []byte) bool {
	first, _, _ := bytes.Cut(text, []byte("\n"))
	return bytes.ContainsRune(bytes.TrimRight(first, "\r"), '\r')
}

func startsAsJSON(text []byte) bool {
	text = bytes.TrimSpace(text)
	return len(text) > 0 && (text[0] == '{' || text[0] == '[')
}
