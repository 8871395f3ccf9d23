// Package source loads the objects that a command works on: from files, from a live cluster, or from files applied on top of a
// live cluster. Start at Flags.Load. Package assume fills in what they lack.
package source

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/manifest"
	"github.com/fleetwright/fleetwright/pkg/settings"
)

// Default says what a command reads when no flag says.
type Default int

// The defaults.
const (
	// Nothing requires -f or --cluster. It is for "what if" questions, so Provisioners count even if no controller has seen them.
	Nothing Default = iota
	// Cluster reads the live cluster, as its controller sees it, unless there is -f.
	Cluster
)

// Flags say what to read.
type Flags struct {
	cmd       *cobra.Command
	fallback  Default
	files     []string
	cluster   bool
	catalog   string
	region    string
	policy    *pflag.FlagSet
	rules     *clientcmd.ClientConfigLoadingRules
	overrides clientcmd.ConfigOverrides
}

// AddClusterFlags adds only the flags that choose a live cluster.
func AddClusterFlags(cmd *cobra.Command) *Flags {
	f := &Flags{
		cmd:      cmd,
		fallback: Cluster,
		rules:    clientcmd.NewDefaultClientConfigLoadingRules(),
		policy:   pflag.NewFlagSet("", pflag.ContinueOnError),
	}
	flags := cmd.Flags()
	flags.StringVar(&f.rules.ExplicitPath, "kubeconfig", "", "The kubeconfig `file` to use.")
	flags.StringVar(&f.overrides.CurrentContext, "context", "", "The kubeconfig context to use.")
	flags.StringVar(&f.overrides.Timeout, "request-timeout", "0",
		"How long to wait for one request to the cluster, such as 30s. 0 is for ever.")
	lo.Must0(cmd.RegisterFlagCompletionFunc("context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		config, _ := f.kubeconfig().RawConfig() // With no kubeconfig there is nothing to offer.
		return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
	}))
	return f
}

// AddFlags adds all the flags to a command.
func AddFlags(cmd *cobra.Command, fallback Default) *Flags {
	f := AddClusterFlags(cmd)
	f.fallback = fallback
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.files, "filename", "f", nil,
		"A file or folder to read, or - for standard input. Later ones are laid over earlier ones.")
	usage := "Read the live cluster, and change nothing in it."
	if fallback == Cluster {
		usage = "Read the live cluster even with -f, and lay the files over it."
	}
	flags.BoolVar(&f.cluster, "cluster", false, usage)
	flags.StringVar(&f.catalog, "catalog", "", "A `file` of instance types and prices. The default is the region's built-in one.")
	AddRegionFlag(cmd, &f.region, "The AWS region to price. The default is that of the input's nodes or zones, or else us-east-1.")
	flags.StringVarP(&f.overrides.Context.Namespace, "namespace", "n", "", "The namespace of pods and workloads that name none.")
	settings.AddPolicy(f.policy, new(cluster.DefaultPolicy()))
	flags.AddFlagSet(f.policy)

	lo.Must0(cmd.MarkFlagFilename("filename", manifest.Extensions()...))
	lo.Must0(cmd.RegisterFlagCompletionFunc("namespace", f.Complete("Namespace")))
	return f
}

// AddTeamLabel adds the flag of a command that splits the bill.
func (f *Flags) AddTeamLabel() {
	settings.AddTeamLabel(f.policy, new(cluster.DefaultPolicy()))
	f.cmd.Flags().AddFlagSet(f.policy)
}

// AddRegionFlag adds --region, which completes the names of AWS's regions.
func AddRegionFlag(cmd *cobra.Command, region *string, usage string) {
	cmd.Flags().StringVar(region, "region", "", usage)
	lo.Must0(cmd.RegisterFlagCompletionFunc("region", cobra.FixedCompletions(catalog.Regions(), cobra.ShellCompDirectiveNoFileComp)))
}

func (f *Flags) kubeconfig() clientcmd.ClientConfig {
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(f.rules, &f.overrides)
}

func (f *Flags) live() bool { return f.cluster || f.online() }

func (f *Flags) check() error {
	switch {
	case f.live():
		return nil
	case len(f.files) == 0:
		return errors.New("give -f FILE, --cluster, or both")
	case f.rules.ExplicitPath != "" || f.overrides.CurrentContext != "":
		return errors.New("--kubeconfig and --context have no effect on files; add --cluster to lay the files over that cluster")
	default:
		return nil
	}
}

// Namespace returns the one that -n names, or else a live cluster's current one, or else "default".
func (f *Flags) Namespace() string {
	if f.live() {
		if namespace, _, err := f.kubeconfig().Namespace(); err == nil {
			return namespace
		}
	}
	return cmp.Or(f.overrides.Context.Namespace, "default")
}

// overridePolicy applies the policy flags that the user gave.
func (f *Flags) overridePolicy(policy *cluster.Policy) error {
	var err error
	target := pflag.NewFlagSet("", pflag.ContinueOnError)
	settings.AddPolicy(target, policy)
	settings.AddTeamLabel(target, policy)
	f.policy.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			err = errors.Join(err, target.Set(flag.Name, flag.Value.String()))
		}
	})
	return err
}

// Complete completes the name of a Pod, Node or Namespace from the live cluster.
func (f *Flags) Complete(kind string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) (names []string, _ cobra.ShellCompDirective) {
		c, err := f.connect()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		namespace, prefix := f.Namespace(), ""
		if before, _, found := strings.Cut(typed, "/"); found {
			namespace, prefix = before, before+"/"
		}
		list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind + "List"}}
		_ = c.each(cmd.Context(), list, func(object manifest.Object) { // A shell has no place for the error.
			names = append(names, prefix+object.GetName())
		}, client.InNamespace(namespace))
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}
