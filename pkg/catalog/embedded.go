package catalog

import (
	_ "embed" // For the tables in data, whose README names their sources.
	"encoding/csv"
	"strconv"
	"strings"
	"sync"

	"github.com/samber/lo"
)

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
