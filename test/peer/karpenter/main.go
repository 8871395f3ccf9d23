// Command karpenter runs all of Karpenter's controllers against a sandbox, for the benchmark in ../benchday.
//
// It builds a manager of its own, because Karpenter's operator always listens on every interface.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/go-logr/zapr"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeoverlay"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/operator/logging"
	"sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/fleetwright/fleetwright/test/peer/internal/protocol"
)

type settings struct {
	kubeconfig, instanceTypes    string
	metricsAddress, probeAddress string
	karpenter                    options.Options
}

func main() {
	// Karpenter would take its settings from variables such as FEATURE_GATES.
	os.Clearenv()
	var s settings
	flags := &options.FlagSet{FlagSet: flag.NewFlagSet("karpenter", flag.ExitOnError)}
	flags.StringVar(&s.kubeconfig, "kubeconfig", "", "the sandbox's kubeconfig")
	flags.StringVar(&s.instanceTypes, "instance-types", "", "the file of each NodePool's instance types")
	flags.StringVar(&s.metricsAddress, "metrics-bind-address", "0", "where to serve /metrics, or 0 for nowhere")
	flags.StringVar(&s.probeAddress, "health-probe-bind-address", "0", "where to serve /readyz, or 0 for nowhere")
	_ = flags.Parse(os.Args[1:]) // it exits on an error

	defaults := &options.FlagSet{FlagSet: flag.NewFlagSet("defaults", flag.ExitOnError)}
	s.karpenter.AddFlags(defaults)
	err := s.karpenter.Parse(defaults)
	if err == nil {
		err = run(signals.SetupSignalHandler(), s)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, s settings) error {
	if s.kubeconfig == "" || s.instanceTypes == "" {
		return errors.New("--kubeconfig and --instance-types are required")
	}
	types, err := protocol.ReadInstanceTypes(s.instanceTypes)
	if err != nil {
		return err
	}
	for _, offered := range types {
		for _, t := range offered {
			karpv1.WellKnownLabels.Insert(t.Requirements.Keys().UnsortedList()...)
		}
	}
	ctx = s.karpenter.ToContext(ctx)
	mgr, err := newManager(ctx, s)
	if err != nil {
		return err
	}
	kube, cloud := mgr.GetClient(), newProvider(ctx, mgr.GetClient(), types)
	recorder := events.NewRecorder(mgr.GetEventRecorderFor("karpenter")) //nolint:staticcheck // Karpenter takes no newer one.
	cluster, overlays := state.NewCluster(clock.RealClock{}, kube, cloud), nodeoverlay.NewInstanceTypeStore()
	for _, controller := range controllers.NewControllers(ctx, mgr, clock.RealClock{}, kube, recorder, cloud, cloud, cluster, overlays) {
		if err := controller.Register(ctx, mgr); err != nil {
			return err
		}
	}
	return mgr.Start(ctx)
}

func newManager(ctx context.Context, s settings) (manager.Manager, error) {
	logger := zapr.NewLogger(logging.NewLogger(ctx, "controller"))
	log.SetLogger(logger)
	klog.SetLogger(logger)
	config, err := clientcmd.BuildConfigFromFlags("", s.kubeconfig)
	if err != nil {
		return nil, err
	}
	config.QPS, config.Burst = float32(s.karpenter.KubeClientQPS), s.karpenter.KubeClientBurst
	mgr, err := manager.New(config, manager.Options{
		Logger:                 logging.IgnoreDebugEvents(logger),
		Metrics:                server.Options{BindAddress: s.metricsAddress},
		HealthProbeBindAddress: s.probeAddress,
		BaseContext:            func() context.Context { return context.WithoutCancel(ctx) },
	})
	if err != nil {
		return nil, err
	}
	return mgr, errors.Join(addIndexes(ctx, mgr.GetFieldIndexer()), mgr.AddReadyzCheck("running", healthz.Ping))
}
