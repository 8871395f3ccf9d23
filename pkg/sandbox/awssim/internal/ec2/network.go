package ec2

import (
	"net/netip"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

type vpc struct {
	resource
	VpcID, CidrBlock, State, OwnerID string
}

// Subnet is a subnet. A public one routes to the internet gateway, and maps public addresses on launch.
type Subnet struct {
	resource
	SubnetID, VpcID, OwnerID, State, CidrBlock, AvailabilityZone, AvailabilityZoneID string
	AvailableIPAddressCount                                                          int
	MapPublicIPOnLaunch                                                              bool

	block netip.Prefix
	last  netip.Addr
	inUse map[netip.Addr]bool
}

type securityGroup struct {
	resource
	GroupID, GroupName, GroupDescription, VpcID, OwnerID string
	Ingress                                              []permission `xml:"ipPermissions"`
	Egress                                               []permission `xml:"ipPermissionsEgress"`
}

// reservedAddresses is how many of a subnet's addresses AWS keeps: the first four and the last.
const reservedAddresses = 5

// AddVPC makes a VPC. Its id follows from the seed text, as do those of subnets and groups.
func (s *Service) AddVPC(seed, cidr string, tags core.Tags) string {
	id := core.FixedID("vpc", seed)
	register(s, s.vpcs, vpcKind, id, &vpc{resource{Tags: tags}, id, cidr, "available", core.Account})
	return id
}

// SubnetSpec asks for a subnet.
type SubnetSpec struct {
	VpcID, Zone string
	Block       netip.Prefix
	Public      bool
	Tags        core.Tags
}

// CheckSubnet refuses a range that lies outside the VPC's, or overlaps another subnet's.
func (s *Service) CheckSubnet(spec SubnetSpec) error {
	v, err := find(s, s.vpcs, vpcKind, spec.VpcID)
	if err != nil {
		return err
	}
	if whole := netip.MustParsePrefix(v.CidrBlock); !whole.Contains(spec.Block.Addr()) || spec.Block.Bits() < whole.Bits() {
		return wire.Errorf("InvalidSubnet.Range", "The CIDR '%s' is invalid.", spec.Block)
	}
	if lo.SomeBy(lo.Values(s.subnets), func(n *Subnet) bool { return n.VpcID == spec.VpcID && n.block.Overlaps(spec.Block) }) {
		return wire.Errorf("InvalidSubnet.Conflict", "The CIDR '%s' conflicts with another subnet", spec.Block)
	}
	return nil
}

// AddSubnet makes a subnet.
func (s *Service) AddSubnet(seed string, spec SubnetSpec) string {
	id := core.FixedID("subnet", seed)
	register(s, s.subnets, subnetKind, id, &Subnet{
		resource: resource{Tags: spec.Tags}, SubnetID: id, VpcID: spec.VpcID, OwnerID: core.Account,
		State: "available", CidrBlock: spec.Block.String(), AvailabilityZone: spec.Zone, AvailabilityZoneID: s.ZoneID(spec.Zone),
		AvailableIPAddressCount: 1<<(32-spec.Block.Bits()) - reservedAddresses, MapPublicIPOnLaunch: spec.Public,
		block: spec.Block, inUse: map[netip.Addr]bool{},
	})
	return id
}

// AddSecurityGroup makes a security group.
func (s *Service) AddSecurityGroup(vpcID, name string, tags core.Tags) string {
	id := core.FixedID("sg", vpcID+name)
	register(s, s.groups, groupKind, id, &securityGroup{resource{Tags: tags}, id, name, name, vpcID, core.Account, nil, nil})
	return id
}

// RemoveFromNetwork deletes a VPC, subnet or security group that no instance uses.
func (s *Service) RemoveFromNetwork(id string) error {
	for _, i := range s.instances {
		if i.State != Terminated && (i.Subnet.SubnetID == id || i.Subnet.VpcID == id || slices.Contains(i.data.SecurityGroups(), id)) {
			return wire.Errorf("DependencyViolation", "The resource '%s' has dependencies and cannot be deleted.", id)
		}
	}
	forget(s, s.vpcs, id)
	forget(s, s.subnets, id)
	forget(s, s.groups, id)
	return nil
}

// Subnet finds a subnet.
func (s *Service) Subnet(id string) (*Subnet, error) { return find(s, s.subnets, subnetKind, id) }

// takeAddress goes round the block, so that a private DNS name is not soon used again. One must be free.
func (n *Subnet) takeAddress() netip.Addr {
	for {
		if n.last = n.last.Next(); !n.block.Contains(n.last.Next()) {
			n.last = n.block.Addr().Next().Next().Next().Next()
		}
		if !n.inUse[n.last] {
			n.inUse[n.last] = true
			n.AvailableIPAddressCount--
			return n.last
		}
	}
}

func (n *Subnet) releaseAddress(address netip.Addr) {
	delete(n.inUse, address)
	n.AvailableIPAddressCount++
}

type vpcsInput struct {
	query
	VpcID []string
}

type vpcsOutput struct {
	VpcSet    []*vpc
	NextToken string
}

func (s *Service) describeVpcs(c *core.Call, in vpcsInput) (out vpcsOutput, err error) {
	out.VpcSet, out.NextToken, err = describe(s, c, in.query, s.vpcs, vpcKind, in.VpcID, filters[*vpc]{
		"vpc-id": func(v *vpc) string { return v.VpcID },
	})
	return out, err
}

type subnetsInput struct {
	query
	SubnetID []string
}

type subnetsOutput struct {
	SubnetSet []Subnet
	NextToken string
}

func (s *Service) describeSubnets(c *core.Call, in subnetsInput) (subnetsOutput, error) {
	page, next, err := describe(s, c, in.query, s.subnets, subnetKind, in.SubnetID, filters[*Subnet]{
		"subnet-id":         func(n *Subnet) string { return n.SubnetID },
		"vpc-id":            func(n *Subnet) string { return n.VpcID },
		"availability-zone": func(n *Subnet) string { return n.AvailabilityZone },
	})
	shown := lo.FromSlicePtr(page)
	for i, subnet := range shown {
		if _, full := s.World.InForce(fault.SubnetFull, fault.Scope{Zone: subnet.AvailabilityZone, Subnet: subnet.SubnetID}); full {
			shown[i].AvailableIPAddressCount = 0
		}
	}
	return subnetsOutput{shown, next}, err
}

type groupsInput struct {
	query
	GroupID []string
}

type groupsOutput struct {
	SecurityGroupInfo []*securityGroup
	NextToken         string
}

func (s *Service) describeSecurityGroups(c *core.Call, in groupsInput) (out groupsOutput, err error) {
	out.SecurityGroupInfo, out.NextToken, err = describe(s, c, in.query, s.groups, groupKind, in.GroupID, filters[*securityGroup]{
		"group-id":   func(g *securityGroup) string { return g.GroupID },
		"group-name": func(g *securityGroup) string { return g.GroupName },
		"vpc-id":     func(g *securityGroup) string { return g.VpcID },
	})
	return out, err
}
