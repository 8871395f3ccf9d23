package offerindex

// ZoneCounts holds the number of nodes in each zone, for each node source and for the whole cluster.
type ZoneCounts map[zoneKey]int

// zoneKey has an empty source for the whole cluster.
type zoneKey struct{ source, zone string }

// Add counts nodes. The source is empty for those that are not ours.
func (c ZoneCounts) Add(source, zone string, nodes int) {
	c[zoneKey{zone: zone}] += nodes
	if source != "" {
		c[zoneKey{source, zone}] += nodes
	}
}

// Of returns the number of a node source's nodes in a zone.
func (c ZoneCounts) Of(source, zone string) int { return c[zoneKey{source, zone}] }

// All returns the number of nodes in a zone.
func (c ZoneCounts) All(zone string) int { return c[zoneKey{zone: zone}] }
