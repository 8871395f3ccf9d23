package source

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleetwright/fleetwright/pkg/assume"
	"github.com/fleetwright/fleetwright/pkg/cli/internal/output"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/manifest"
)

// Input is what a command has read, and the cluster that it came from, if any.
type Input struct {
	*assume.Input

	connection  *connection
	listed      []runtime.Object
	accessNotes []string
}

// Load reads what the flags name, and prints the warnings about it.
func (f *Flags) Load(ctx context.Context) (*Input, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	set := manifest.NewSet(f.Namespace())
	in := &Input{Input: assume.NewInput(set, cluster.DefaultPolicy())}
	in.HasFiles = len(f.files) > 0
	if f.live() {
		if err := f.readCluster(ctx, in); err != nil {
			return nil, err
		}
	}
	if err := set.Read(f.cmd.InOrStdin(), f.files...); err != nil {
		return nil, err
	}
	output.Warn(f.cmd, set.Warnings()...)
	empty := !f.live() && set.Len() == 0
	if err := f.overridePolicy(&in.Policy); err != nil {
		return nil, err
	}
	if err := f.fillDefaults(in); err != nil {
		return nil, err
	}
	if empty && len(in.Skipped) == 0 {
		return nil, errors.New("the input has no workload, pod, node or Provisioner")
	}
	return in, nil
}

func (f *Flags) readCluster(ctx context.Context, in *Input) (err error) {
	if in.connection, err = f.connect(); err != nil {
		return err
	}
	if output.IsTerminal(f.cmd.ErrOrStderr()) {
		f.cmd.PrintErrf("Reading %s ...\n", in.connection.config.Host)
	}
	if in.listed, err = in.connection.read(ctx, in, f.kinds()); err != nil {
		return err
	}
	in.Policy = in.connection.policy(ctx)
	in.accessNotes = in.Notes
	if f.online() {
		return nil
	}
	return in.connection.readKarpenter(ctx, in)
}

// online reports whether the input is a live cluster as its controller sees it, with no file laid over it.
func (f *Flags) online() bool { return f.fallback == Cluster && len(f.files) == 0 }

// fillDefaults adds whatever the objects lack, and prints the warnings about it.
func (f *Flags) fillDefaults(in *Input) error {
	in.Online, in.Region = f.online(), f.region
	if in.connection != nil {
		in.ServerRegion = assume.RegionOfServer(in.connection.config.Host)
	}
	warnings, err := in.Fill(f.catalog)
	output.Warn(f.cmd, warnings...)
	return err
}
