package catalog

import (
	"cmp"
	"fmt"
	"io"
	"path"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/assume"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cli/internal/source"
)

func newList() *cobra.Command {
	var file, region string
	var windows bool
	command := &cobra.Command{
		Use:   "list [PATTERN ...]",
		Short: "List instance types with their sizes and hourly prices",
		Long: `List the instance types whose names match a pattern, or all of them. It needs no AWS account.

PODS is the pod limit of a default EKS node, and SPOT is the price in the cheapest zone. Estimates are
marked ~. INTERRUPTED is the share of spot instances that AWS took back in a month.`,
		Example: `  fleetwright catalog list 'm7*.large' 'c7g.*'
  fleetwright catalog list --region ap-south-1 'm6a.*'
  fleetwright catalog list --catalog eu-west-1.csv 'g6.*'`,
		RunE: func(cmd *cobra.Command, patterns []string) error {
			read, err := assume.ReadCatalog(file, region)
			if err != nil {
				return err
			}
			types, err := matching(read.Types, patterns)
			if err != nil {
				return err
			}
			cmd.PrintErrf("%s: %s\n", read.Region, read.PriceSource)
			var setup catalog.Setup
			if windows {
				setup.Provider.AMIFamily = v1alpha1.Windows2022
				types = lo.FilterMap(types, func(t *catalog.InstanceType, _ int) (*catalog.InstanceType, bool) {
					return t.ForWindows(), t.Boots(setup.Provider.AMIFamily)
				})
				cmd.PrintErrln(assume.WindowsPriceNote(read))
			}
			if read.SpotSource != "" {
				cmd.PrintErrf("Spot prices are estimates, from %s.\n", read.SpotSource)
			}
			return printTypes(cmd.OutOrStdout(), types, setup)
		},
	}
	command.Flags().StringVar(&file, "catalog", "", "`FILE` that catalog export wrote (default: the embedded catalog)")
	command.Flags().BoolVar(&windows, "windows", false, "List the types that run Windows, with its pod limits and prices")
	source.AddRegionFlag(command, &region, "AWS region of the embedded catalog (default: us-east-1)")
	return command
}

func matching(types []*catalog.InstanceType, patterns []string) ([]*catalog.InstanceType, error) {
	if len(patterns) == 0 {
		return types, nil
	}
	var found []*catalog.InstanceType
	for _, pattern := range patterns {
		matched := lo.Filter(types, func(t *catalog.InstanceType, _ int) bool {
			matches, err := path.Match(pattern, t.Name)
			return err == nil && matches
		})
		if len(matched) == 0 {
			return nil, fmt.Errorf("no instance type matches %q: try a pattern such as 'm7i.*'", pattern)
		}
		found = append(found, matched...)
	}
	return lo.Uniq(found), nil
}

func printTypes(out io.Writer, types []*catalog.InstanceType, setup catalog.Setup) error {
	price := func(dollars float64, estimated bool) string {
		if dollars <= 0 {
			return "-"
		}
		return source.Instance{PriceEstimated: estimated}.Mark() + fmt.Sprintf("$%.4f", dollars)
	}
	table := printers.GetNewTabWriter(out)
	fmt.Fprintln(table, "TYPE\tARCH\tCPU\tMEMORY\tPODS\tACCELERATORS\tZONES\tON-DEMAND\tSPOT\tINTERRUPTED")
	for _, t := range types {
		accelerators := "-"
		if devices := t.GPUCount + t.NeuronCount; devices > 0 {
			accelerators = fmt.Sprintf("%d %s", devices, cmp.Or(t.GPUName, "neuron"))
		}
		spot := lo.Min(lo.Values(t.Spot))
		fmt.Fprintf(table, "%s\t%s\t%d\t%gGi\t%d\t%s\t%d\t%s\t%s\t%s\n", t.Name, t.Arch, t.VCPU, float64(t.MemoryMiB)/1024,
			catalog.MaxPods(t, setup), accelerators, len(t.Zones), price(t.OnDemand, t.Estimated),
			price(spot, t.SpotEstimated), cmp.Or(t.Interruptions.String(), "-"))
	}
	return table.Flush()
}
