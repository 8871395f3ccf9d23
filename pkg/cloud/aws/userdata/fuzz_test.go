package userdata

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

// FuzzRender checks that whatever is accepted is stable, still parses, keeps what the user wrote, and leaves our
// settings in force.
func FuzzRender(f *testing.F) {
	for _, test := range refused {
		f.Add(test.own[:min(len(test.own), 300)])
	}
	f.Add("#!/bin/sh\n")
	f.Add("\uFEFF#cloud-config\r\nruncmd: [echo é]\r\n")
	f.Add(nodeConfigHead + "---\n" + nodeConfigHead + "spec: {kubelet: {flags: [--v=2]}}\n")
	f.Add(mimeOf(nodeConfigType, nodeConfigHead))
	f.Add(mimeOf("text/x-shellscript", "#!/bin/sh\n--B\nContent-Transfer-Encoding: base64\n\nIyE="))
	f.Add("[settings.host-containers.admin]\nenabled = true\n[[settings.x]]\ny = 1979-05-27")
	f.Add("[settings.kubernetes]\ncluster-name = 'mine'\nnode-labels = {\"a/b\" = \"\"\"c\n'd'\"\"\"}\nx = [1.5, -inf, 0x1f]")
	f.Fuzz(func(t *testing.T, own string) {
		checks := map[v1alpha1.AMIFamily]func(*testing.T, string, []byte){v1alpha1.AL2023: checkParts, v1alpha1.Bottlerocket: checkTables}
		for family, check := range checks {
			data, err := Render(family, own, fullNode())
			if err != nil {
				continue
			}
			if again := lo.Must(Render(family, own, fullNode())); !bytes.Equal(data, again) {
				t.Fatalf("%s differs between runs", family)
			}
			check(t, strings.ReplaceAll(strings.TrimPrefix(own, "\uFEFF"), "\r\n", "\n"), data)
		}
	})
}

func checkParts(t *testing.T, own string, data []byte) {
	ours, theirs := lo.Must(readMultipart(string(lo.Must(Render(v1alpha1.AL2023, "", fullNode()))))), lo.Must(ownParts(own))
	parts, err := readMultipart(string(data))
	if err != nil || len(parts) != len(theirs)+1 || !bytes.Equal(parts[len(theirs)].body, ours[0].body) {
		t.Fatalf("want the user's %d parts, and then our NodeConfig (%v):\n%s", len(theirs), err, data)
	}
	for i, want := range theirs {
		if !bytes.Equal(parts[i].body, want.body) || parts[i].mediaType() != want.mediaType() {
			t.Fatalf("part %d has changed:\n%s", i, data)
		}
	}
	encoded := base64.StdEncoding.EncodeToString([]byte(own))
	if strings.HasPrefix(own, "#!") && string(parts[0].body) != own && string(parts[0].body) != encoded {
		t.Fatalf("the script has changed:\n%s", data)
	}
}

func checkTables(t *testing.T, own string, data []byte) {
	got, want := settingsOf(t, data), settingsOf(t, lo.Must(Render(v1alpha1.Bottlerocket, "", fullNode())))
	for path, value := range lo.Assign(settingsOf(t, []byte(own)), want) {
		if got[path] != value {
			t.Fatalf("%s is %s, want %s:\n%s", path, got[path], value, data)
		}
	}
}

// settingsOf returns each value in a TOML document by its path.
func settingsOf(t *testing.T, text []byte) map[string]string {
	var root table
	if err := toml.Unmarshal(text, &root); err != nil {
		t.Fatalf("%v:\n%s", err, text)
	}
	settings := map[string]string{}
	var add func(string, table)
	add = func(path string, fields table) {
		for key, value := range fields {
			at := fmt.Sprintf("%s.%q", path, key)
			if below, isTable := value.(table); isTable {
				add(at, below)
			} else {
				settings[at] = fmt.Sprintf("%T %[1]v", value)
			}
		}
	}
	add("", root)
	return settings
}
