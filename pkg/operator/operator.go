// Package operator starts the controller. It reads the flags, feeds the cluster state from informers, connects to AWS, and runs
// the loops of pkg/controllers under leader election. Start with Main.
package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go/logging"
	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/controllers"
	"github.com/fleetwright/fleetwright/pkg/history"
	"github.com/fleetwright/fleetwright/pkg/internal/names"
	"github.com/fleetwright/fleetwright/pkg/internal/version"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/metrics"
)

// Main runs the controller with these arguments until the context ends. It logs to stderr, as JSON.
func Main(ctx context.Context, arguments []string, stderr io.Writer) error {
	options, flags := newOptions()
	flags.SetOutput(stderr)
	if err := flags.Parse(arguments); errors.Is(err, pflag.ErrHelp) {
		return nil
	} else if err != nil {
		return err
	}
	if err := options.validate(flags.Args()); err != nil {
		return err
	}

	live := newLiveSettings(options.Settings)
	log, frameworkLog := newLog(stderr, live)
	ctrllog.SetLogger(frameworkLog)
	klog.SetLogger(log)
	log.Info("Starting", "version", version.String(), "cluster", options.ClusterName, "observeOnly", options.ObserveOnly)
	return run(ctx, options, live, log)
}

func run(ctx context.Context, options *options, live *liveSettings, log logr.Logger) error {
	manager, err := newManager(options)
	if err != nil {
		return err
	}
	// These fail only in a program that links controller-runtime's controllers, which register the same metrics.
	_ = ctrlmetrics.Registry.Register(collectors.NewGoCollector())
	_ = ctrlmetrics.Registry.Register(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	cache := state.NewCache(state.Options{})
	env := loop.Env{
		Reader:           manager.GetAPIReader(),
		State:            cache,
		Clock:            clock.RealClock{},
		Settings:         live.get,
		Metrics:          metrics.NewRegistry(ctrlmetrics.Registry),
		Log:              log,
		History:          &history.Queue{},
		ProvisioningLock: &sync.Mutex{},
	}
	if options.ObserveOnly {
		return runObserver(ctx, manager, options, live, env)
	}
	env.Client = loop.NewClient(manager.GetClient(), manager.GetAPIReader(), cache)
	if env.Events, err = newRecorder(ctx, manager); err != nil {
		return err
	}
	provider, err := connect(ctx, options, env)
	if err != nil {
		return err
	}
	var notices cloud.NoticeQueue
	if options.InterruptionQueue != noQueue {
		notices = aws.NewQueue(provider.SDKConfig(), cmp.Or(options.InterruptionQueue, names.Queue(options.ClusterName)))
	}
	runner := newRunner(env, controllers.Loops(env, provider, notices, options.Gates))
	err = errors.Join(runner.watchCluster(ctx, manager), runner.watchSettings(ctx, manager, live), runner.register(manager))
	if err != nil {
		return err
	}
	return manager.Start(ctx)
}

func connect(ctx context.Context, options *options, env loop.Env) (*aws.Provider, error) {
	sdkLog := logging.LoggerFunc(func(_ logging.Classification, format string, values ...any) {
		env.Log.WithName("aws").Info(fmt.Sprintf(format, values...))
	})
	sdkConfig, err := config.LoadDefaultConfig(ctx, config.WithEC2IMDSRegion(), config.WithLogger(sdkLog))
	if err != nil {
		return nil, fmt.Errorf("reading the AWS configuration: %w", err)
	}
	return aws.New(ctx, sdkConfig, aws.Options{
		ClusterName: options.ClusterName, Metrics: env.Metrics, Clock: env.Clock,
		DefaultInstanceProfile: cmp.Or(options.DefaultInstanceProfile, names.Node(options.ClusterName, sdkConfig.Region)),
	})
}

// newLog returns the controller's log, and the one for controller-runtime.
func newLog(to io.Writer, level slog.Leveler) (own, framework logr.Logger) {
	own = logr.FromSlogHandler(slog.NewJSONHandler(to, &slog.HandlerOptions{Level: level}))
	return own, own.WithSink(quietProbes{own.GetSink()})
}

// quietProbes drops what controller-runtime logs of probes. It has a line for each that fails, and readiness probes
// are meant to fail while the caches fill.
type quietProbes struct{ logr.LogSink }

func (q quietProbes) WithName(name string) logr.LogSink {
	if name == "healthz" {
		return muted(q)
	}
	return quietProbes{q.LogSink.WithName(name)}
}

type muted struct{ logr.LogSink }

func (muted) Enabled(int) bool { return false }
