package assume

import (
	"fmt"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
)

// WindowsPriceNote says where a catalog's prices for Windows come from.
func WindowsPriceNote(c *catalog.Catalog) string {
	if c.HasWindowsPrices() {
		return "Prices for Windows are the catalog's, and include the licence. Any estimate is marked ~."
	}
	return fmt.Sprintf("No price for Windows is known, so each is an estimate, marked ~: the Linux price plus $%g for each vCPU. "+
		"`fleetwright catalog export --windows` writes the real ones for --catalog.", catalog.WindowsLicence)
}

// hasWindows reports whether a node runs Windows, or a Provisioner launches such nodes.
func (in *Input) hasWindows() bool {
	return lo.SomeBy(list[*v1alpha1.Provisioner](in), func(p *v1alpha1.Provisioner) bool { return catalog.IsWindows(p.Spec.Provider) }) ||
		lo.SomeBy(list[*corev1.Node](in), func(node *corev1.Node) bool { return v1alpha1.IsWindows(node.Labels) })
}
