package stacks

import (
	"encoding/binary"
	"net/netip"
	"strings"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/cli/internal/cfn"
)

// ZoneCount is how many zones a cluster has.
const ZoneCount = 3

const (
	anywhere = "0.0.0.0/0"

	vpc cfn.ID = "VPC"
)

var zoneLetters = [ZoneCount]cfn.ID{"A", "B", "C"}

type network struct {
	private []cfn.Text
	// egress is what must exist before a node in a private subnet can reach the internet.
	egress []cfn.ID
}

// IsNetwork reports whether a change to a resource would replace the cluster's network under it.
func IsNetwork(id cfn.ID) bool {
	return id == vpc || strings.HasPrefix(string(id), "PrivateSubnet") || strings.HasPrefix(string(id), "PublicSubnet")
}

func (c Cluster) named(name string, more ...cfn.Tag) []cfn.Tag {
	return append([]cfn.Tag{{Key: "Name", Value: cfn.Text(c.ClusterName + "/" + name)}}, more...)
}

// addNetwork gives each zone a quarter of the addresses, since every pod takes one, and its own way out. The small
// public subnets, for NAT gateways and load balancers, come out of the last quarter.
func (c Cluster) addNetwork(t *cfn.Template) (n network) {
	t.Add(vpc, cfn.VPC{CidrBlock: c.CIDR.String(), EnableDNSHostnames: true, Tags: c.named("vpc")})
	gateway := t.Add("InternetGateway", cfn.InternetGateway{Tags: c.named("internet")})
	attached := t.Add("InternetGatewayAttachment", cfn.GatewayAttachment{VPC: vpc.Ref(), Gateway: gateway.Ref()})
	publicTable := t.Add("PublicRoutes", cfn.RouteTable{VPC: vpc.Ref()})
	n.egress = []cfn.ID{
		t.Add("InternetRoute", cfn.Route{Table: publicTable.Ref(), DestinationCidrBlock: anywhere, Gateway: gateway.Ref()}, attached),
	}

	var tables []cfn.Text
	for i, letter := range zoneLetters {
		zone, suffix := cfn.Zone{Name: lo.NthOrEmpty(c.Zones, i), Index: i}, strings.ToLower(string(letter))
		public := t.Add("PublicSubnet"+letter, cfn.Subnet{
			VPC: vpc.Ref(), AvailabilityZone: zone, CidrBlock: part(c.CIDR, 5, 24+i),
			Tags: c.named("public-"+suffix, cfn.Tag{Key: "kubernetes.io/role/elb", Value: "1"}),
		})
		private := t.Add("PrivateSubnet"+letter, cfn.Subnet{
			VPC: vpc.Ref(), AvailabilityZone: zone, CidrBlock: part(c.CIDR, 2, i),
			Tags: c.named("private-"+suffix, cfn.Tag{Key: "kubernetes.io/role/internal-elb", Value: "1"}, c.discoveryTag()),
		})
		address := t.Add("NATAddress"+letter, cfn.Address{Domain: "vpc"}, attached)
		nat := t.Add("NATGateway"+letter, cfn.NATGateway{
			Subnet: public.Ref(), Allocation: address.Get("AllocationId"), Tags: c.named("nat-" + suffix),
		})
		table := t.Add("PrivateRoutes"+letter, cfn.RouteTable{VPC: vpc.Ref()})
		n.egress = append(n.egress,
			t.Add("PublicRouting"+letter, cfn.Routing{Subnet: public.Ref(), Table: publicTable.Ref()}),
			t.Add("PrivateRouting"+letter, cfn.Routing{Subnet: private.Ref(), Table: table.Ref()}),
			t.Add("NATRoute"+letter, cfn.Route{Table: table.Ref(), DestinationCidrBlock: anywhere, NATGateway: nat.Ref()}))
		n.private, tables = append(n.private, private.Ref()), append(tables, table.Ref())
	}
	// Image layers come from S3. This endpoint is free, and NAT is paid by the byte.
	t.Add("S3Endpoint", cfn.GatewayEndpoint{VPC: vpc.Ref(), ServiceName: "com.amazonaws." + region + ".s3", Tables: tables})
	return n
}

// part returns one of the networks that an IPv4 network splits into when its prefix grows by some bits.
func part(whole netip.Prefix, moreBits, index int) string {
	bits, address := whole.Bits()+moreBits, whole.Addr().As4()
	binary.BigEndian.PutUint32(address[:], binary.BigEndian.Uint32(address[:])+uint32(index)<<(32-bits))
	return netip.PrefixFrom(netip.AddrFrom4(address), bits).String()
}
