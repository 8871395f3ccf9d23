package names

import (
	"slices"
	"strings"
)

// Partition is a set of regions with its own accounts, ARNs and endpoints.
type Partition struct {
	Name string
	// EC2Principal is the service that EKS wants a node's role to trust. It does not always follow the partition's domain.
	EC2Principal string
	// PricingRegion serves the Pricing API, and is empty where none does.
	PricingRegion string

	regionPrefix string
}

// Partitions ends with the commercial one, which has every region that no other has.
var Partitions = []Partition{
	{"aws-cn", "ec2.amazonaws.com.cn", "cn-northwest-1", "cn-"},
	{"aws-us-gov", "ec2.amazonaws.com", "", "us-gov-"},
	{"aws-eusc", "ec2.amazonaws.com", "eusc-de-east-1", "eusc-"},
	{"aws-iso", "ec2.c2s.ic.gov", "us-iso-east-1", "us-iso-"},
	{"aws-iso-b", "ec2.sc2s.sgov.gov", "us-isob-east-1", "us-isob-"},
	{"aws-iso-e", "ec2.amazonaws.com", "eu-isoe-west-1", "eu-isoe-"},
	{"aws-iso-f", "ec2.amazonaws.com", "us-isof-south-1", "us-isof-"},
	{"aws", "ec2.amazonaws.com", "us-east-1", ""},
}

// PartitionOf returns a region's partition.
func PartitionOf(region string) Partition {
	return Partitions[slices.IndexFunc(Partitions, func(p Partition) bool { return strings.HasPrefix(region, p.regionPrefix) })]
}
