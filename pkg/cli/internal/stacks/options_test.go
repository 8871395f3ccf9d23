package stacks

import (
	"net/netip"
	"regexp"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/samber/lo"
	"k8s.io/component-base/featuregate"

	"github.com/fleetwright/fleetwright/pkg/cli/internal/cfn"
	"github.com/fleetwright/fleetwright/pkg/settings"
)

func TestEveryOptionIsReadBackFromItsTemplate(t *testing.T) {
	plain := Cluster{
		Bootstrap: Bootstrap{ClusterName: "prod", Namespace: "ops", ServiceAccount: "scaler"},
		CIDR:      netip.MustParsePrefix("10.8.0.0/18"), APIAccess: []string{"203.0.113.0/24"}, SystemInstanceType: "m7g.large",
	}
	full := plain
	full.Version, full.Zones, full.OIDCIssuer = "1.33", []string{"eu-west-1c", "eu-west-1a", "eu-west-1b"}, "https://oidc.example.com/id/A"
	full.Gates = []featuregate.Feature{settings.MachinePools, settings.FargateProfiles}
	full.PassRoles, full.ImageParameters = []string{"team/*", "other"}, []string{"/images/*"}
	full.PermissionsBoundary = "arn:aws:iam::123456789012:policy/cap"
	for _, want := range []Cluster{plain, full} {
		got, err := ClusterOf(lo.Must(cfn.Parse(lo.Must(lo.Must(want.Template()).YAML()))))
		got.ClusterName = want.ClusterName
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.EquateComparable(netip.Prefix{})); err != nil || diff != "" {
			t.Errorf("%v\n%s", err, diff)
		}
	}

	full.Gates = settings.Gates()
	list := regexp.MustCompile(`,\s+with the feature gates[^:]*ManageIAMRoles`)
	unlisted := list.ReplaceAll(lo.Must(lo.Must(full.Template()).YAML()), nil)
	if got := lo.Must(BootstrapOf(lo.Must(cfn.Parse(unlisted)))).Gates; !slices.Equal(got, full.Gates) {
		t.Errorf("a stack that does not list its gates has %v", got)
	}
}
