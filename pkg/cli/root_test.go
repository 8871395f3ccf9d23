package cli

import (
	"context"
	"io"
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"
)

func TestCommandLines(t *testing.T) {
	for _, c := range []struct {
		line, stdout, stderr string
		status               int
	}{
		{"fleetwright version", "fleetwright ", "", 0},
		{"fleetwright completion bash", "__start_fleetwright", "", 0},
		{"/bin/kubectl-fleetwright plan --help", "  kubectl fleetwright plan --cluster", "", 0},
		{"kubectl_complete-fleetwright plan -o h", "html", "", 0},
		{"fleetwright plna", "", "Did you mean this?\n\tplan", 1},
		{"fleetwright explain service web", "", `unknown command "service"`, 1},
		{"fleetwright plan --fast", "", "See 'fleetwright plan --help'", 1},
	} {
		streams, _, stdout, stderr := genericiooptions.NewTestIOStreams()
		status := Run(t.Context(), strings.Fields(c.line), streams)
		if status != c.status || !strings.Contains(stdout.String(), c.stdout) || !strings.Contains(stderr.String(), c.stderr) {
			t.Errorf("%s: status %d\nstdout: %s\nstderr: %s", c.line, status, stdout, stderr)
		}
	}
}

func TestAnInterruptEndsTheWaitForInput(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	stdin, _ := io.Pipe()
	status := Run(ctx, []string{"fleetwright", "plan", "-f", "-"}, genericiooptions.IOStreams{
		In: stdin, Out: io.Discard, ErrOut: io.Discard,
	})
	if status != 130 {
		t.Errorf("ended with %d", status)
	}
}
