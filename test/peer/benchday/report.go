package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/fleetwright/fleetwright/test/fixtures/day"
)

// report is the content of results.json.
type report struct {
	// Loads has an entry for each run of the benchmark that the results come from.
	Loads   []load       `json:"loads"`
	Results []day.Result `json:"results"`
}

func readReports(paths []string) (report, error) {
	var all report
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return report{}, err
		}
		var one report
		if err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &one); err != nil {
			return report{}, fmt.Errorf("%s: %w", path, err)
		}
		if len(one.Results) == 0 {
			return report{}, fmt.Errorf("%s has no results", path)
		}
		all.Loads, all.Results = append(all.Loads, one.Loads...), append(all.Results, one.Results...)
	}
	return all, nil
}

func (r report) save(dir string) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return writeFile(dir, "results.json", text)
}

// draw prints the table, and writes the chart into a folder.
func (r report) draw(out io.Writer, dir string) error {
	day.WriteTable(out, r.Results)
	for _, l := range r.Loads {
		fmt.Fprintf(out, "\n%s\n", l)
	}
	var chart bytes.Buffer
	if err := day.WriteChart(&chart, r.Results); err != nil {
		return err
	}
	fmt.Fprintf(out, "\nThe chart is %s.\n", filepath.Join(dir, "day.svg"))
	return writeFile(dir, "day.svg", chart.Bytes())
}

func writeFile(dir, name string, content []byte) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, name), content, 0o644)
}
