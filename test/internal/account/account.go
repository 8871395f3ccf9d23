// Package account connects the real AWS provider to a simulator, in process and on a virtual clock.
package account

import (
	"context"
	"net/http"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/internal/loop"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
)

// Catalog returns the embedded catalog with only these types, which makes listing them quick.
func Catalog(types ...string) *catalog.Catalog {
	few := catalog.Embedded()
	few.Types = slices.DeleteFunc(few.Types, func(t *catalog.InstanceType) bool { return !slices.Contains(types, t.Name) })
	return few
}

// Config returns the configuration of clients that call the simulator.
func Config(simulator http.RoundTripper) sdk.Config {
	region := awssim.Region
	if direct, isDirect := simulator.(*awssim.Simulator); isDirect {
		region = direct.Region()
	}
	return sdk.Config{
		Region: region, BaseEndpoint: new("http://127.0.0.1:1"), HTTPClient: &http.Client{Transport: simulator},
		Credentials: credentials.NewStaticCredentialsProvider("test", "test", ""),
	}
}

// Provider returns one that remembers nothing, and never waits.
func Provider(ctx context.Context, simulator http.RoundTripper, env loop.Env) *aws.Provider {
	return lo.Must(aws.New(ctx, Config(simulator), aws.Options{
		ClusterName: awssim.ClusterName, DefaultInstanceProfile: awssim.InstanceProfile, Clock: env.Clock, Metrics: env.Metrics, Unpaced: true,
	}))
}
