package ec2

import (
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
)

// routeTable is derived: each subnet has its own.
type routeTable struct {
	resource
	RouteTableID, VpcID string
	RouteSet            []route
	AssociationSet      []routeAssociation
}

type route struct{ DestinationCidrBlock, GatewayID, NatGatewayID, State string }

type routeAssociation struct {
	RouteTableID, SubnetID string
	Main                   bool
}

type routeTablesInput struct {
	query
	RouteTableID []string
}

type routeTablesOutput struct {
	RouteTableSet []*routeTable
	NextToken     string
}

func (s *Service) describeRouteTables(c *core.Call, in routeTablesInput) (out routeTablesOutput, err error) {
	tables := lo.MapEntries(s.subnets, func(_ string, n *Subnet) (string, *routeTable) {
		id := core.FixedID("rtb", n.SubnetID)
		outward := route{DestinationCidrBlock: "0.0.0.0/0", State: "active"}
		if n.MapPublicIPOnLaunch {
			outward.GatewayID = core.FixedID("igw", n.VpcID)
		} else {
			outward.NatGatewayID = core.FixedID("nat", n.VpcID+n.AvailabilityZone)
		}
		return id, &routeTable{resource{id: id}, id, n.VpcID, []route{outward}, []routeAssociation{{id, n.SubnetID, false}}}
	})
	out.RouteTableSet, out.NextToken, err = describe(s, c, in.query, tables, routeTableKind, in.RouteTableID, filters[*routeTable]{
		"vpc-id":                func(t *routeTable) string { return t.VpcID },
		"association.subnet-id": func(t *routeTable) string { return t.AssociationSet[0].SubnetID },
	})
	return out, err
}
