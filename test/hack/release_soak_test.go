//go:build soak

package hack

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/samber/lo"
)

// Each other platform is a build from scratch, so only this machine's is tried.
const (
	platform = runtime.GOOS + "/" + runtime.GOARCH
	version  = "v1.2.3"
)

func output(t *testing.T, environment []string, program string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), program, args...)
	command.Env = append(os.Environ(), environment...)
	text, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, text)
	}
	return string(text)
}

func TestMakeImage(t *testing.T) {
	images := newRegistry()
	server := httptest.NewServer(images)
	defer server.Close()
	host := server.Listener.Addr().String()
	output(t,
		[]string{"KO_DOCKER_REPO=" + host + "/fleetwright", "KO_DEFAULTBASEIMAGE=" + host + "/base:latest", "DOCKER_CONFIG=" + t.TempDir()},
		"make", "-C", "../..", "image", "VERSION="+version, "IMAGE_PLATFORMS="+platform)

	var manifest struct {
		Config struct{ Digest string }
		Layers []struct{ Digest string }
	}
	var image struct {
		Config struct {
			User       string
			Entrypoint []string
		}
	}
	lo.Must0(json.Unmarshal(images.get(version), &manifest))
	lo.Must0(json.Unmarshal(images.get(manifest.Config.Digest), &image))
	if image.Config.User != "65532:65532" {
		t.Errorf("the image runs as %q", image.Config.User)
	}
	files := t.TempDir()
	for _, layer := range manifest.Layers {
		archive := filepath.Join(files, "layer.tar.gz")
		lo.Must0(os.WriteFile(archive, images.get(layer.Digest), 0o600))
		output(t, nil, "tar", "-xzf", archive, "-C", files, "--no-same-owner")
	}
	output(t, nil, "chmod", "-R", "u+w", files) // Or they could not be cleaned up.
	program := filepath.Join(files, image.Config.Entrypoint[0])
	// It logs its version, and then stops for want of a cluster.
	said, _ := exec.CommandContext(t.Context(), program, "--cluster-name=none", "--kubeconfig="+program+".missing").CombinedOutput()
	if !strings.Contains(string(said), `"version":"`+version+`"`) {
		t.Errorf("the image's program said: %s", said)
	}
}

func TestMakeRelease(t *testing.T) {
	dist := t.TempDir()
	output(t, []string{"DIST=" + dist}, "make", "-C", "../..", "release", "VERSION="+version, "CLI_PLATFORMS="+platform)
	archive, chart := fmt.Sprintf("fleetwright-1.2.3-%s-%s.tar.gz", runtime.GOOS, runtime.GOARCH), "fleetwright-1.2.3.tgz"
	sums := string(lo.Must(os.ReadFile(filepath.Join(dist, "SHA256SUMS"))))
	for _, file := range []string{archive, chart} {
		line := fmt.Sprintf("%x  %s\n", sha256.Sum256(lo.Must(os.ReadFile(filepath.Join(dist, file)))), file)
		if !strings.Contains(sums, line) {
			t.Errorf("the checksums lack %q:\n%s", line, sums)
		}
	}
	output(t, nil, "tar", "-xzf", filepath.Join(dist, archive), "-C", dist)
	if said := output(t, nil, filepath.Join(dist, "fleetwright"), "version"); said != "fleetwright "+version+"\n" {
		t.Errorf("the command says %q", said)
	}
	rendered := output(t, nil, "helm", "template", filepath.Join(dist, chart), "--set", "settings.clusterName=prod")
	if !strings.Contains(rendered, "controller:"+version) {
		t.Error("the chart does not use the release's image")
	}
}
