package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/samber/lo"
	"go.yaml.in/yaml/v2"
)

var lineInError = regexp.MustCompile(`line \d+`)

// yamlConverter turns YAML into JSON by kubectl's rules (YAML 1.1), and bounds what aliases add to all of it.
type yamlConverter struct {
	aliased int
}

// convert also describes the keys that are repeated within a map. Of those, the last one counts.
func (c *yamlConverter) convert(block textBlock) (converted []byte, repeated string, err error) {
	added, err := aliasBytes(block.text)
	if err != nil {
		return nil, "", block.explain(err)
	}
	c.aliased += added
	if added > 0 && c.aliased > maxAliasBytes {
		return nil, "", errAliases
	}
	// The strict parser takes a key that overrides a merged one for a repeat.
	value, err := parseYAML(block.text, !bytes.Contains(block.text, []byte("<<:")))
	if repeats, ok := errors.AsType[*yaml.TypeError](err); ok {
		repeated = block.renumber(strings.Join(repeats.Errors[:min(len(repeats.Errors), 5)], "; "))
		value, err = parseYAML(block.text, false)
	}
	if err != nil {
		return nil, "", block.explain(err)
	}
	converted, err = json.Marshal(jsonValue(value))
	return converted, repeated, err
}

func parseYAML(text []byte, strict bool) (any, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.SetStrict(strict)
	var value, rest any
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	// The parser stops silently at a line that is indented less than the first one.
	if err := decoder.Decode(&rest); !errors.Is(err, io.EOF) {
		return nil, errors.Join(err, errors.New("text follows the end of the document; check the indentation"))
	}
	return value, nil
}

// renumber makes the line numbers in a parser's message count from the top of the file.
func (block textBlock) renumber(message string) string {
	return lineInError.ReplaceAllStringFunc(message, func(match string) string {
		line, _ := strconv.Atoi(strings.TrimPrefix(match, "line ")) // The pattern admits only digits.
		return fmt.Sprint("line ", line+block.line-1)
	})
}

// hints name the likely cause of a syntax error, by what the text holds.
var hints = []struct{ sign, hint string }{
	{"{{", "if this is a Helm template, render it with `helm template` first"},
	{"\u00a0", "it has a no-break space, as text from a web page may; use a plain one"},
	{"```", "if it was copied from Markdown, remove the ``` lines"},
	{"\n\t", "if this is YAML, indent it with spaces, not tabs"},
}

func (block textBlock) explain(err error) error {
	message := block.renumber(err.Error())
	for _, h := range hints {
		if bytes.Contains(block.text, []byte(h.sign)) {
			message += " (" + h.hint + ")"
		}
	}
	return errors.New(message)
}

// jsonValue copies a YAML value with strings for keys.
func jsonValue(value any) any {
	switch value := value.(type) {
	case map[any]any:
		return lo.MapEntries(value, func(key, field any) (string, any) { return fmt.Sprint(key), jsonValue(field) })
	case []any:
		return lo.Map(value, func(item any, _ int) any { return jsonValue(item) })
	case float64:
		if math.IsInf(value, 0) || math.IsNaN(value) {
			return fmt.Sprint(value) // JSON has no such number. As text, the field that refuses it gets named.
		}
	}
	return value
}
