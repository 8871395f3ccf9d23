package catalog

import (
	_ "embed" // For the tables in data, whose README names their sources.
	"encoding/csv"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/samber/lo"
)

// regionPrices are one region's on-demand list prices on one day.
type regionPrices struct {
	region, date string
	byType       map[string]float64
}

// baseCatalog is the built-in catalog, from which estimates start. It must not be modified.
var baseCatalog = sync.OnceValue(Embedded)

var builtInPrices = sync.OnceValue(func() []regionPrices {
	all := []regionPrices{{
		region: baseCatalog().Region, date: embeddedDate,
		byType: lo.Associate(baseCatalog().Types, func(t *InstanceType) (string, float64) { return t.Name, t.OnDemand }),
	}}
	rows := lo.Must(csv.NewReader(strings.NewReader(embeddedPrices)).ReadAll())
	for column := 1; column < len(rows[0]); column++ {
		prices := regionPrices{region: rows[0][column], date: rows[1][column], byType: map[string]float64{}}
		for _, row := range rows[2:] {
			if row[column] != "" {
				prices.byType[row[0]] = lo.Must(strconv.ParseFloat(row[column], 64))
			}
		}
		all = append(all, prices)
	}
	return all
})

// UseBuiltInPrices gives every type an on-demand price with no call to AWS: the region's list price where that is
// built in, and otherwise an estimate. Call it before the catalog is in use.
func (c *Catalog) UseBuiltInPrices() {
	listed, known := lo.Find(builtInPrices(), func(prices regionPrices) bool { return prices.region == c.Region })
	estimates, estimated := newEstimator(c.Region), 0
	for _, t := range c.Types {
		t.OnDemand = listed.byType[t.Name]
		t.Estimated = t.OnDemand == 0
		if t.Estimated {
			t.OnDemand = estimates.price(t)
			estimated++
		}
	}
	c.BuiltIn = true
	switch {
	case quotedInYuan(c.Region):
		c.PriceSource = "built-in estimates in yuan, from other regions' list prices"
	case !known:
		c.PriceSource = "built-in estimates from other regions' list prices"
	case estimated > 0:
		c.PriceSource = fmt.Sprintf("built-in list prices of %s, with estimates for %d of %d types", listed.date, estimated, len(c.Types))
	default:
		c.PriceSource = "built-in list prices of " + listed.date
	}
}

var (
	//go:embed data/us-east-1.csv
	embeddedTypes string
	//go:embed data/branch-interfaces.csv
	embeddedBranches string
	//go:embed data/regional-prices.csv
	embeddedPrices string
)

// embeddedDate is the date of the prices in embeddedTypes.
const embeddedDate = "20 July 2026"

// Embedded returns a new copy of the built-in catalog: us-east-1, with on-demand prices and no spot prices.
func Embedded() *Catalog {
	c := lo.Must(Read(strings.NewReader(embeddedTypes)))
	c.PriceSource = "built-in list prices of " + embeddedDate
	return c
}

// EmbeddedIn returns the built-in types at a region's built-in prices. Which of them the region really offers is not
// known, so each is offered in all of these zones.
func EmbeddedIn(region string, zones ...string) *Catalog {
	c := Embedded()
	c.Region = region
	for _, t := range c.Types {
		t.Zones = zones
	}
	c.UseBuiltInPrices()
	return c
}

// branchInterfaces holds how many pods with security groups each type can run, which EC2's API does not say.
var branchInterfaces = sync.OnceValue(func() map[string]int {
	rows := lo.Must(csv.NewReader(strings.NewReader(embeddedBranches)).ReadAll())
	return lo.Associate(rows[1:], func(row []string) (string, int) { return row[0], lo.Must(strconv.Atoi(row[1])) })
})
