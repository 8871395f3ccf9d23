// Package catalog is the command that exports and lists instance types and their prices.
package catalog

import (
	"bytes"
	"fmt"
	"os"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/spf13/cobra"

	"github.com/fleetwright/fleetwright/pkg/cloud/aws"
)

// New returns the catalog command.
func New() *cobra.Command {
	command := &cobra.Command{
		Use:   "catalog",
		Short: "Export or list instance types and their prices",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	command.AddCommand(newExport(), newList())
	return command
}

func newExport() *cobra.Command {
	var region, profile string
	command := &cobra.Command{
		Use:   "export [FILE]",
		Short: "Write an AWS account's instance types and prices to a file",
		Long: `Write one region's instance types, zones, on-demand prices and spot prices to a file that
"fleetwright plan --catalog" reads, or to standard output. It needs no cluster.

Credentials are found as the AWS CLI finds them. They need ec2:DescribeInstanceTypes,
ec2:DescribeInstanceTypeOfferings, ec2:DescribeSpotPriceHistory and pricing:GetProducts.`,
		Example: `  fleetwright catalog export --region eu-west-1 eu-west-1.csv
  fleetwright plan -f manifests/ --catalog eu-west-1.csv`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			sdkConfig, err := config.LoadDefaultConfig(cmd.Context(), config.WithRegion(region), config.WithSharedConfigProfile(profile))
			if err != nil {
				return err
			}
			found, err := aws.ReadCatalog(cmd.Context(), sdkConfig)
			if err != nil {
				return err
			}
			var file bytes.Buffer
			if err := found.Write(&file); err != nil {
				return err
			}
			if len(args) == 0 || args[0] == "-" {
				_, err = file.WriteTo(cmd.OutOrStdout())
			} else {
				err = os.WriteFile(args[0], file.Bytes(), 0o644)
			}
			if err == nil {
				fmt.Fprintf(cmd.ErrOrStderr(), "Exported %d instance types in %s, with %s.\n",
					len(found.Types), found.Region, found.PriceSource)
			}
			return err
		},
	}
	command.Flags().StringVar(&region, "region", "", "AWS region (default: that of the environment or profile)")
	command.Flags().StringVar(&profile, "profile", "", "AWS profile (default: that of the environment)")
	return command
}
