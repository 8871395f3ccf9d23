package offerindex

// ZoneCounts holds the number of nodes in each zone, for each Supplier and for the whole cluster.
type ZoneCounts map[zoneKey]int

// zoneKey has no supplier for the whole cluster.
type zoneKey struct{ supplier, zone string }

// Add counts nodes. Those that are not ours have no supplier.
func (c ZoneCounts) Add(supplier, zone string, nodes int) {
	c[zoneKey{zone: zone}] += nodes
	if supplier != "" {
		c[zoneKey{supplier, zone}] += nodes
	}
}

// Of returns the number of a Supplier's nodes in a zone.
func (c ZoneCounts) Of(supplier, zone string) int { return c[zoneKey{supplier, zone}] }

// All returns the number of nodes in a zone.
func (c ZoneCounts) All(zone string) int { return c[zoneKey{zone: zone}] }
