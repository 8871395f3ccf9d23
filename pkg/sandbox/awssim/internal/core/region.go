package core

import "strings"

// Region is the one that the account is in.
type Region string

// DefaultRegion is that of the built-in catalog.
const DefaultRegion = "us-east-1"

// partition is a set of regions with its own accounts, ARNs and domain.
type partition struct{ prefix, name, domain, ec2Principal string }

var partitions = []partition{
	{"cn-", "aws-cn", "amazonaws.com.cn", "ec2.amazonaws.com.cn"},
	{"us-gov-", "aws-us-gov", "amazonaws.com", "ec2.amazonaws.com"},
	{"eusc-", "aws-eusc", "amazonaws.eu", "ec2.amazonaws.com"},
	{"us-iso-", "aws-iso", "c2s.ic.gov", "ec2.c2s.ic.gov"},
	{"us-isob-", "aws-iso-b", "sc2s.sgov.gov", "ec2.sc2s.sgov.gov"},
	{"eu-isoe-", "aws-iso-e", "cloud.adc-e.uk", "ec2.amazonaws.com"},
	{"us-isof-", "aws-iso-f", "csp.hci.ic.gov", "ec2.amazonaws.com"},
}

func (r Region) partition() partition {
	for _, p := range partitions {
		if strings.HasPrefix(string(r), p.prefix) {
			return p
		}
	}
	return partition{name: "aws", domain: "amazonaws.com", ec2Principal: "ec2.amazonaws.com"}
}

// Partition is the second part of the region's ARNs.
func (r Region) Partition() string { return r.partition().name }

// Domain is what the names of the region's endpoints end in.
func (r Region) Domain() string { return r.partition().domain }

// EC2Principal is the service that a node's role must trust.
func (r Region) EC2Principal() string { return r.partition().ec2Principal }

// HasPricing is false in GovCloud, which has no Pricing endpoint.
func (r Region) HasPricing() bool { return r.Partition() != "aws-us-gov" }

// ARN names one of the account's resources in the region.
func (r Region) ARN(service, resource string) string { return r.OwnedARN(service, Account, resource) }

// OwnedARN names a resource in the region. The owner is empty for an image, a snapshot or a public parameter.
func (r Region) OwnedARN(service, owner, resource string) string {
	return "arn:" + r.Partition() + ":" + service + ":" + string(r) + ":" + owner + ":" + resource
}

// GlobalARN names a resource that is in the partition and in no region.
func (r Region) GlobalARN(service, owner, resource string) string {
	return "arn:" + r.Partition() + ":" + service + "::" + owner + ":" + resource
}

var shortRegion = strings.NewReplacer("north", "n", "south", "s", "east", "e", "west", "w", "central", "c", "gov", "g", "-", "")

// ZoneIDPrefix is what the ids of the region's zones start with, such as use1-az.
func (r Region) ZoneIDPrefix() string { return shortRegion.Replace(string(r)) + "-az" }

// PrivateDomain is what instances' private names end in.
func (r Region) PrivateDomain() string {
	if r == "us-east-1" {
		return "ec2.internal"
	}
	return string(r) + ".compute.internal"
}
