package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// splitYAML takes a long List apart by its indentation, since YAML takes some twenty times its size in memory.
func (s splitter) splitYAML(at part, in io.Reader) error {
	dash, _ := findYAMLItems(at.text)
	startsEntry := func(line []byte) bool { return strings.IndexByte(" \t\r\n#", line[0]) < 0 || beginsWith(line, dash) }
	var list yamlList
	implied := s.implied[at.source()]
	err := newBlockScanner(in, at.line, startsEntry).each(func(entry textBlock) error {
		item := part{textBlock: entry, file: s.file, implied: implied}
		switch isItem := list.inItems && beginsWith(entry.text, dash); {
		case len(entry.text) > MaxYAMLBytes && isItem:
			return withName(item.source(), errYAMLTooLarge)
		case isItem:
			item.text[len(dash)-1] = ' '
			return s.yield(item)
		}
		if err := list.readField(entry); err != nil {
			return withName(at.source(), err)
		}
		item.text = nil
		return s.yield(item) // It is empty, but counts against the limit on objects.
	})
	s.implied[at.source()] = itemType(list.TypeMeta)
	return err
}

// yamlList is what has been seen of a long List, its items aside.
type yamlList struct {
	metav1.TypeMeta
	inItems bool
}

func (l *yamlList) readField(entry textBlock) error {
	key, rest, _ := bytes.Cut(entry.text, []byte(":"))
	value, _, _ := bytes.Cut(textBlock{text: rest}.content().text, []byte("#"))
	word := string(bytes.Trim(value, " \t\r\n\"'"))
	switch field := string(key); {
	case len(entry.text) > MaxYAMLBytes:
		return errNotAList
	case field == "kind" && l.Kind != "":
		return errors.New("has two kinds; is a --- missing between two Lists?")
	case field == "kind":
		l.Kind = word
	case field == "apiVersion":
		l.APIVersion = word
	case field != "metadata" && (field != "items" || word != ""):
		return errNotAList
	}
	l.inItems = string(key) == "items"
	return nil
}

var errNotAList = fmt.Errorf("%w, and is not a List as kubectl writes one", errYAMLTooLarge)

// findYAMLItems returns how a List starts each item, since kubectl does not indent the dash and yq does, and how
// many items there are.
func findYAMLItems(text []byte) (dash string, count int) {
	dash = "-"
	inItems := false
	for line := range bytes.Lines(text) {
		if rest := bytes.TrimLeft(line, " "); inItems && count == 0 && beginsWith(rest, "-") {
			dash = string(line[:len(line)-len(rest)+1])
		}
		if inItems && beginsWith(line, dash) {
			count++
		}
		inItems = inItems || beginsWith(line, "items:")
	}
	return dash, count
}
