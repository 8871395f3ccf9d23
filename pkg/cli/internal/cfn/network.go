package cfn

import (
	"encoding/json"
	"fmt"
)

// Zone is the zone with a name or, if that is empty, the account's zone at an index.
type Zone struct {
	Name  string
	Index int
}

// MarshalJSON implements json.Marshaler.
func (z Zone) MarshalJSON() ([]byte, error) {
	if z.Name != "" {
		return json.Marshal(z.Name)
	}
	return fmt.Appendf(nil, `{"Fn::Select": [%d, {"Fn::GetAZs": ""}]}`, z.Index), nil
}

// VPC is an AWS::EC2::VPC.
type VPC struct {
	CidrBlock          string
	EnableDNSHostnames bool `json:"EnableDnsHostnames"`
	Tags               []Tag
}

// Subnet is an AWS::EC2::Subnet.
type Subnet struct {
	VPC              Text `json:"VpcId"`
	AvailabilityZone Zone
	CidrBlock        string
	Tags             []Tag
}

// InternetGateway is an AWS::EC2::InternetGateway.
type InternetGateway struct{ Tags []Tag }

// GatewayAttachment is an AWS::EC2::VPCGatewayAttachment.
type GatewayAttachment struct {
	VPC     Text `json:"VpcId"`
	Gateway Text `json:"InternetGatewayId"`
}

// Address is an AWS::EC2::EIP.
type Address struct{ Domain string }

// NATGateway is an AWS::EC2::NatGateway.
type NATGateway struct {
	Subnet     Text `json:"SubnetId"`
	Allocation Text `json:"AllocationId"`
	Tags       []Tag
}

// RouteTable is an AWS::EC2::RouteTable.
type RouteTable struct {
	VPC Text `json:"VpcId"`
}

// Route is an AWS::EC2::Route.
type Route struct {
	Table                Text `json:"RouteTableId"`
	DestinationCidrBlock string
	Gateway              Text `json:"GatewayId,omitempty"`
	NATGateway           Text `json:"NatGatewayId,omitempty"`
}

// Routing is an AWS::EC2::SubnetRouteTableAssociation.
type Routing struct {
	Subnet Text `json:"SubnetId"`
	Table  Text `json:"RouteTableId"`
}

// GatewayEndpoint is an AWS::EC2::VPCEndpoint of the type Gateway.
type GatewayEndpoint struct {
	VPC         Text `json:"VpcId"`
	ServiceName Text
	Tables      []Text `json:"RouteTableIds"`
}

// SecurityGroup is an AWS::EC2::SecurityGroup.
type SecurityGroup struct {
	VPC              Text `json:"VpcId"`
	GroupDescription string
	Tags             []Tag
}

// Ingress is an AWS::EC2::SecurityGroupIngress.
type Ingress struct {
	To       Text   `json:"GroupId"`
	From     Text   `json:"SourceSecurityGroupId"`
	Protocol string `json:"IpProtocol"`
}

func (VPC) resourceType() string               { return "AWS::EC2::VPC" }
func (Subnet) resourceType() string            { return "AWS::EC2::Subnet" }
func (InternetGateway) resourceType() string   { return "AWS::EC2::InternetGateway" }
func (GatewayAttachment) resourceType() string { return "AWS::EC2::VPCGatewayAttachment" }
func (Address) resourceType() string           { return "AWS::EC2::EIP" }
func (NATGateway) resourceType() string        { return "AWS::EC2::NatGateway" }
func (RouteTable) resourceType() string        { return "AWS::EC2::RouteTable" }
func (Route) resourceType() string             { return "AWS::EC2::Route" }
func (Routing) resourceType() string           { return "AWS::EC2::SubnetRouteTableAssociation" }
func (GatewayEndpoint) resourceType() string   { return "AWS::EC2::VPCEndpoint" }
func (SecurityGroup) resourceType() string     { return "AWS::EC2::SecurityGroup" }
func (Ingress) resourceType() string           { return "AWS::EC2::SecurityGroupIngress" }
