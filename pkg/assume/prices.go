package assume

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/internal/words"
	"github.com/fleetwright/fleetwright/pkg/manifest"
)

// Prices says where the prices come from.
type Prices struct {
	Region string `json:"region"`
	// RegionFrom is the flag, or the field and object, that shows the region.
	RegionFrom string `json:"regionFrom"`
	Source     string `json:"source"`
	// Dates are those of the built-in figures.
	Dates catalog.Dates `json:"dates,omitzero"`
	// AssumedZones are neither built in nor shown by a node or subnet.
	AssumedZones []string `json:"assumedZones,omitempty"`
}

// ReadCatalog reads the file that --catalog names, or else returns a built-in catalog. The region is that of --region, and
// may be empty.
func ReadCatalog(path, region string) (*catalog.Catalog, error) {
	if path == "" {
		region = cmp.Or(region, catalog.DefaultRegion)
		if err := checkRegionFlag(region); err != nil {
			return nil, err
		}
		return catalog.ForRegion(region, catalog.Seen{}), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	read, err := catalog.Read(file)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", path, err)
	case region != "" && region != read.Region:
		return nil, fmt.Errorf("--region is %.40q, but --catalog %s is for %q", region, path, read.Region)
	default:
		return read, nil
	}
}

func checkRegionFlag(region string) error {
	if err := catalog.CheckRegion(region); err != nil {
		return fmt.Errorf("--region: %w", err)
	}
	return nil
}

// loadCatalog sets the catalog and the Prices, and warns of objects that are in no zone of it.
func (in *Input) loadCatalog(path string) (warnings []string, err error) {
	mentions := in.mentions()
	if path == "" {
		err = in.useBuiltInCatalog(mentions)
	} else {
		err = in.useCatalogFile(path)
	}
	if err != nil {
		return nil, err
	}
	in.Prices.Region, in.Prices.Source, in.Prices.Dates = in.catalog.Region, in.catalog.PriceSource, in.catalog.Dates
	in.notePrices()
	in.priceSpot()
	if !in.Online {
		warnings = in.strays(mentions)
	}
	for _, warning := range warnings {
		in.note("%s", strings.Replace("Some pods may have no place: "+warning+".", "?.", "?", 1))
	}
	return warnings, nil
}

func (in *Input) useBuiltInCatalog(mentions []mention) error {
	region, from, err := in.chooseRegion(mentions)
	if err != nil {
		return err
	}
	in.catalog, in.Prices.RegionFrom = catalog.ForRegion(region, in.seenIn(region, mentions)), from
	in.Prices.AssumedZones = lo.Without(in.catalog.Zones(), slices.Concat(in.catalog.RecordedZones, in.zones())...)
	if region == catalog.DefaultRegion {
		return nil
	}
	in.note("The region is %s, from %s.", region, from)
	offerings := "No list of its instance types and zones is built in, so both are estimates"
	if date := in.catalog.Dates.Offerings; date != "" {
		offerings = "Its instance types and zones are those of " + catalog.DateInWords(date)
	}
	in.note("%s, and each type is taken to be in every zone. `fleetwright catalog export` writes today's types and prices "+
		"for --catalog.", offerings)
	if assumed := in.Prices.AssumedZones; len(assumed) > 0 {
		in.note("These zones are assumed to exist: %s.", strings.Join(assumed, ", "))
	}
	return nil
}

// useCatalogFile reads a catalog. If the cluster is in another region, it offers the types in the cluster's zones.
func (in *Input) useCatalogFile(path string) (err error) {
	if in.catalog, err = ReadCatalog(path, in.Region); err != nil {
		return err
	}
	in.Prices.RegionFrom = "--catalog"
	if zones := in.zones(); len(zones) > 0 && !lo.Some(in.catalog.Zones(), zones) {
		region := catalog.RegionOf(zones[0])
		in.note("The cluster is in %s, but prices and instance types are those of %s. "+
			"`fleetwright catalog export` writes the right ones for --catalog.", cmp.Or(region, zones[0]), in.catalog.Region)
		in.catalog.Region = region
		in.catalog.OfferIn(zones)
	}
	return nil
}

func (in *Input) notePrices() {
	in.priceNote = fmt.Sprintf("Prices are for instances alone, in %s: %s.", in.catalog.Region, in.catalog.PriceSource)
	if slices.ContainsFunc(in.catalog.Types, func(t *catalog.InstanceType) bool { return t.Estimated }) {
		in.priceNote += " Estimates are marked ~."
	}
	hasPrice := func(m *v1alpha1.Machine) bool { return m.Status.PricePerHour != "" }
	in.hasRecordedPrices = slices.ContainsFunc(list[*v1alpha1.Machine](in), hasPrice)
	if builtIn := in.controllersPrices(); builtIn != nil {
		in.controllerNotes = []string{builtIn.Message + "."}
	}
}

// controllersPrices returns the condition that says that the controller runs on built-in prices, or nil.
func (in *Input) controllersPrices() *metav1.Condition {
	var conditions []metav1.Condition
	for provisioner := range manifest.All[*v1alpha1.Provisioner](in.set) {
		conditions = append(conditions, provisioner.Status.Conditions...)
	}
	for pool := range manifest.All[v1alpha1.Pool](in.set) {
		conditions = append(conditions, pool.PoolStatus().Conditions...)
	}
	return meta.FindStatusCondition(conditions, v1alpha1.ConditionBuiltInPrices)
}

// zones returns those of the nodes and subnets.
func (in *Input) zones() []string {
	zones := map[string]bool{}
	for node := range manifest.All[*corev1.Node](in.set) {
		zones[cluster.OfferingKeyOf(node.Labels).Zone] = true
	}
	for provisioner := range manifest.All[*v1alpha1.Provisioner](in.set) {
		for _, subnet := range provisioner.Status.Subnets {
			zones[subnet.Zone] = true
		}
	}
	delete(zones, "")
	return slices.Sorted(maps.Keys(zones))
}

// priceSpot leaves EC2's spot prices as they are. Without them it prefers what the cluster's Machines pay to the built-in
// estimates: it is more recent, and the saving on a Machine is worked out from its recorded price.
func (in *Input) priceSpot() {
	isReal := func(t *catalog.InstanceType) bool { return !t.PriceEstimated(true) }
	if slices.ContainsFunc(in.catalog.Types, isReal) {
		return
	}
	share := in.spotMachinesShare()
	switch {
	case share > 0:
		in.spotNote = fmt.Sprintf("Spot prices are estimates, marked ~: new spot nodes are priced at %s of on-demand, "+
			"which is what the spot Machines pay.", words.Percent(share))
	case in.catalog.SpotSource != "":
		in.spotNote = fmt.Sprintf("Spot prices are estimates, marked ~ and the same in each zone. They come from %s, "+
			"and a type that it lacks gets the median of its family, or else of all.", in.catalog.SpotSource)
		return
	case slices.ContainsFunc(in.catalog.Types, func(t *catalog.InstanceType) bool { return len(t.Spot) > 0 }):
		in.spotNote = "The catalog's spot prices are estimates, marked ~."
		return
	default:
		share = 1
		in.spotNote = "The catalog has no spot prices, so spot is priced as on-demand, which is an upper limit."
		if !in.Online {
			return // An offline Cache does this itself.
		}
	}
	in.Prices.Dates.Spot = ""
	for _, t := range in.catalog.Types {
		t.Spot = lo.Associate(t.Zones, func(zone string) (string, float64) { return zone, t.OnDemand * share })
		t.SpotEstimated = true
	}
}

// spotMachinesShare returns the share of on-demand prices that the spot Machines pay together, or 0 if there are none. Using
// each Machine's own price would make its type seem cheaper than others only because its price is known.
func (in *Input) spotMachinesShare() float64 {
	adjusted := map[string]bool{}
	for provisioner := range manifest.All[*v1alpha1.Provisioner](in.set) {
		adjusted[provisioner.Name] = len(provisioner.Spec.Pricing.Adjustments) > 0
	}
	var paid, listed float64
	for machine := range manifest.All[*v1alpha1.Machine](in.set) {
		if v1alpha1.IsWindows(machine.Spec.Labels) {
			continue // Spot does not discount its licence.
		}
		t, price := in.catalog.Type(machine.Status.InstanceType), machine.Status.PricePerHour.Dollars()
		if machine.Status.CapacityType == v1alpha1.Spot && t != nil && t.OnDemand > 0 && price > 0 && !adjusted[machine.Spec.Provisioner] {
			paid += price
			listed += t.OnDemand
		}
	}
	return words.Share(paid, listed)
}
