package bootstrap

import (
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/fleetwright/fleetwright/pkg/cli/exit"
	"github.com/fleetwright/fleetwright/pkg/cli/internal/clitest"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
)

// pointAt sends the commands' AWS calls to a server on loopback, and returns a configuration that goes there too.
func pointAt(t *testing.T, endpoint string) sdk.Config {
	clitest.PointAWSAt(t, endpoint, awssim.Region)
	return sdk.Config{
		Region: awssim.Region, BaseEndpoint: &endpoint, Credentials: credentials.NewStaticCredentialsProvider("test", "test", ""),
	}
}

func simulate(t *testing.T) (*awssim.Simulator, sdk.Config) { return simulateWith(t, awssim.Options{}) }

func simulateWith(t *testing.T, options awssim.Options) (*awssim.Simulator, sdk.Config) {
	options.Transition = 5 * time.Millisecond
	sim := awssim.New(options)
	server := httptest.NewServer(sim)
	t.Cleanup(server.Close)
	return sim, pointAt(t, server.URL)
}

// run runs a command line, checks its status and that it says each phrase, and returns its standard output.
func run(t *testing.T, line, stdin string, want exit.Status, phrases ...string) string {
	t.Helper()
	root := &cobra.Command{Use: "fleetwright"}
	root.AddCommand(New(), NewCreateCluster(), NewDeleteCluster())
	got := clitest.Run(t, root, stdin, strings.Fields(line)...)
	said := strings.Join(strings.Fields(got.Stderr+got.Stdout), " ")
	if missing := lo.Reject(phrases, func(phrase string, _ int) bool { return strings.Contains(said, phrase) }); got.Status != want ||
		len(missing) > 0 {
		t.Fatalf("%s: got status %d, want %d, and missed %q in:\n%s%s", line, got.Status, want, missing, got.Stderr, got.Stdout)
	}
	return got.Stdout
}

func wantStack(t *testing.T, config sdk.Config, name, want string) {
	t.Helper()
	got := "none"
	if reply, err := cloudformation.NewFromConfig(config).DescribeStacks(t.Context(),
		&cloudformation.DescribeStacksInput{StackName: &name}); err == nil {
		got = string(reply.Stacks[0].StackStatus)
	}
	if got != want {
		t.Fatalf("the stack %s is %s, not %s", name, got, want)
	}
}
