// Package website tests the manual and the examples.
package website

import (
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/samber/lo"
	"golang.org/x/net/html"

	"github.com/fleetwright/fleetwright/pkg/cli"
	"github.com/fleetwright/fleetwright/pkg/manifest"
)

const root = "../.."

// read returns the files under a folder that end in a suffix, by their paths in it.
func read(t *testing.T, folder, suffix string) map[string]string {
	files := map[string]string{}
	lo.Must0(fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.HasSuffix(name, suffix) {
			files[name] = string(lo.Must(os.ReadFile(filepath.Join(folder, name))))
		}
		return err
	}))
	if len(files) == 0 {
		t.Fatalf("%s has no %s files", folder, suffix)
	}
	return files
}

func TestTheSiteBuildsAndItsLinksHold(t *testing.T) {
	public := t.TempDir()
	build := exec.CommandContext(t.Context(), "hugo", "--source", root+"/website",
		"--destination", public, "--noBuildLock", "--panicOnWarning")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("hugo: %v\n%s", err, output)
	}
	targets, links := map[string]bool{}, map[string][]*url.URL{}
	for name, text := range read(t, public, "") {
		address := strings.TrimSuffix("/"+name, "index.html")
		targets[address+"#"] = true
		if path.Ext(name) != ".html" {
			continue
		}
		for node := range lo.Must(html.Parse(strings.NewReader(text))).Descendants() {
			for _, attribute := range node.Attr {
				switch attribute.Key {
				case "id":
					targets[address+"#"+attribute.Val] = true
				case "href", "src":
					// Links may lead away, but what a page loads must be here.
					if link := lo.Must((&url.URL{Path: address}).Parse(attribute.Val)); link.Host == "" || node.Data != "a" {
						links[address] = append(links[address], link)
					}
				}
			}
		}
	}
	for page, fromPage := range links {
		for _, link := range fromPage {
			if !targets[link.Host+link.Path+"#"+link.Fragment] {
				t.Errorf("%s refers to %s, which is not in the site", page, link)
			}
		}
	}
}

var fence = regexp.MustCompile("(?ms)^( *)```(\\w*)\n(.*?)^ *```$")

// blocks calls back with each of the manual's code blocks in a language.
func blocks(t *testing.T, language string, check func(page, code string)) {
	for name, text := range read(t, root+"/website/content", ".md") {
		for _, block := range fence.FindAllStringSubmatch(text, -1) {
			if block[2] == language {
				check(name, strings.ReplaceAll("\n"+block[3], "\n"+block[1], "\n"))
			}
		}
	}
}

func TestEveryManifestIsValid(t *testing.T) {
	validate := func(name, text string) {
		set := manifest.NewSet("")
		if err := set.Read(strings.NewReader(text), manifest.Stdin); err != nil || set.Len() == 0 || len(set.Warnings()) > 0 {
			t.Errorf("%s: %v %v in:\n%s", name, err, set.Warnings(), text)
		}
	}
	for name, text := range read(t, root+"/examples", ".yaml") {
		validate(name, text)
	}
	blocks(t, "yaml", func(page, text string) {
		if strings.Contains(text, "apiVersion:") {
			validate(page, text)
			return
		}
		// All else must be the chart's values, so a fragment of a manifest fails here.
		helm := exec.CommandContext(t.Context(), "helm", "template",
			root+"/charts/fleetwright", "--set", "settings.clusterName=prod", "--values", "-")
		helm.Env, helm.Stdin = append(os.Environ(), "KUBECONFIG="+os.DevNull), strings.NewReader(text)
		if output, err := helm.CombinedOutput(); err != nil {
			t.Errorf("%s has YAML that is neither a whole manifest nor the chart's values: %s%s", page, output, text)
		}
	})
}

var commandLine = regexp.MustCompile(`(?m)^(?:\$ )?fleetwright ([^|>#&\n]*)`)

func TestEveryCommandLineHasRealFlags(t *testing.T) {
	for _, language := range []string{"sh", "console"} {
		blocks(t, language, func(page, text string) {
			for _, line := range commandLine.FindAllStringSubmatch(strings.ReplaceAll(text, "\\\n", ""), -1) {
				command, args, err := cli.New().Find(strings.Fields(line[1]))
				if err == nil {
					err = command.ParseFlags(args)
				}
				if err != nil {
					t.Errorf("%s: %s: %v", page, line[0], err)
				}
			}
		})
	}
}
