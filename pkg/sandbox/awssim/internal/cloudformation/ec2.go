package cloudformation

import (
	"errors"
	"net/netip"
	"slices"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/ec2"
)

type networkProperties struct {
	VpcID, CidrBlock, AvailabilityZone string
	Tags                               tagList
}

func (r *resource) inNetwork(id string, attributes map[string]string) (*physical, error) {
	return &physical{id: id, attributes: attributes, remove: func() error { return r.stack.ec2.RemoveFromNetwork(id) }}, nil
}

func (p networkProperties) block() (netip.Prefix, error) {
	block, err := netip.ParsePrefix(p.CidrBlock)
	if err != nil || !block.Addr().Is4() || block.Bits() < 16 || block.Bits() > 28 {
		return block, errors.New("the CIDR '" + p.CidrBlock + "' is invalid: it must be an IPv4 range from /16 to /28")
	}
	return block.Masked(), nil
}

func (r *resource) vpc(p networkProperties) (*physical, error) {
	if _, err := p.block(); err != nil {
		return nil, err
	}
	id := r.stack.ec2.AddVPC(r.name(""), p.CidrBlock, r.tags(p.Tags))
	return r.inNetwork(id, map[string]string{"VpcId": id})
}

func (r *resource) subnet(p networkProperties) (*physical, error) {
	block, err := p.block()
	if err != nil {
		return nil, err
	}
	if !slices.Contains(r.stack.ec2.Zones(), p.AvailabilityZone) {
		return nil, errors.New("the value (" + p.AvailabilityZone + ") for parameter availabilityZone is invalid")
	}
	spec := ec2.SubnetSpec{VpcID: p.VpcID, Zone: p.AvailabilityZone, Block: block, Tags: r.tags(p.Tags)}
	if err := r.stack.ec2.CheckSubnet(spec); err != nil {
		return nil, err
	}
	id := r.stack.ec2.AddSubnet(r.name(""), spec)
	return r.inNetwork(id, map[string]string{"SubnetId": id})
}

func (r *resource) securityGroup(p networkProperties) (*physical, error) {
	id := r.stack.ec2.AddSecurityGroup(p.VpcID, r.name(""), r.tags(p.Tags))
	return r.inNetwork(id, map[string]string{"GroupId": id})
}
