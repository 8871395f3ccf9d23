package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
)

const endpointVariable = "AWS_ENDPOINT_URL"

func envFile(dir string) string { return filepath.Join(dir, "env") }

// variables point kubectl and AWS clients at the sandbox, and away from everything else.
func (s *Sandbox) variables() []string {
	return []string{
		"KUBECONFIG=" + s.ControlPlane.Kubeconfig(),
		endpointVariable + "=" + s.AWSEndpoint,
		"AWS_REGION=" + s.AWS.Region(),
		"AWS_DEFAULT_REGION=" + s.AWS.Region(),
		"AWS_ACCESS_KEY_ID=sandbox",
		"AWS_SECRET_ACCESS_KEY=sandbox",
		"AWS_EC2_METADATA_DISABLED=true",
		"AWS_CONFIG_FILE=" + os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}
}

// Environ returns this process's environment for a client of the sandbox. None of the user's AWS variables remains.
func (s *Sandbox) Environ() []string {
	inherited := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "AWS_") || strings.HasPrefix(pair, "KUBECONFIG=")
	})
	return append(inherited, s.variables()...)
}

var plainWord = regexp.MustCompile(`^[\w./:@+-]*$`)

// WriteEnv writes the file env: KEY=value lines that a shell can source, with any more that are given.
func (s *Sandbox) WriteEnv(more ...string) error {
	var text strings.Builder
	for _, pair := range append(s.variables(), more...) {
		key, value, _ := strings.Cut(pair, "=")
		fmt.Fprintf(&text, "%s=%s\n", key, ShellQuote(value))
	}
	return os.WriteFile(envFile(s.dir), []byte(text.String()), 0o600)
}

// ShellQuote returns text as one word of a shell command, in quotes only if it needs them.
func ShellQuote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Connect returns the simulator of the sandbox that runs in a folder.
func Connect(dir string) (awssim.Remote, error) {
	text, err := os.ReadFile(envFile(dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return awssim.Remote{}, err
	}
	for line := range strings.Lines(string(text)) {
		if url, found := strings.CutPrefix(strings.TrimSpace(line), endpointVariable+"="); found {
			return awssim.Remote{URL: url}, nil
		}
	}
	return awssim.Remote{}, fmt.Errorf("no sandbox is running in %s", dir)
}
