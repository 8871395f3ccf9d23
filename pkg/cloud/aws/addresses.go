package aws

import (
	"maps"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
)

// pendingUseLifetime is how long a node takes to boot and take its addresses, and EC2's count to show it.
const pendingUseLifetime = 3 * time.Minute

// subnetAddresses estimates the subnets' free addresses. Its zero value is empty.
type subnetAddresses struct {
	mu sync.Mutex
	// reported holds each subnet's free addresses, as EC2 last reported them.
	reported map[string]int
	// podSubnets are those in which the VPC CNI finds further addresses.
	podSubnets []types.Subnet
	// pending holds, by batch, the launches that EC2's counts do not show yet.
	pending map[string]pendingUse
}

type pendingUse struct {
	// nodes counts nodes by subnet. Until the outcome is known, the whole batch counts in every subnet that it may use.
	nodes   map[string]int
	perNode int
	expires time.Time
}

func (a *subnetAddresses) observe(subnet string, free int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.reported == nil {
		a.reported = map[string]int{}
	}
	a.reported[subnet] = free
}

func (a *subnetAddresses) observePodSubnets(subnets []types.Subnet) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.podSubnets = subnets
}

// podSubnetAddresses counts the addresses that a node's pods can get outside its own subnet.
func (a *subnetAddresses) podSubnetAddresses(own v1alpha1.Subnet) int {
	further := 0
	for _, subnet := range a.podSubnets {
		if lo.FromPtr(subnet.AvailabilityZone) == own.Zone && lo.FromPtr(subnet.SubnetId) != own.ID {
			further += int(lo.FromPtr(subnet.AvailableIpAddressCount))
		}
	}
	return further
}

// FreeAddresses returns the IPv4 addresses that are free for the nodes of each subnet, by id, as Resolve last found them.
func (p *Provider) FreeAddresses(subnets []v1alpha1.Subnet) map[string]int {
	p.addresses.mu.Lock()
	defer p.addresses.mu.Unlock()
	free := map[string]int{}
	for _, subnet := range subnets {
		if count, known := p.addresses.reported[subnet.ID]; known {
			if count > 0 { // The node's own address must come from its subnet.
				count += p.addresses.podSubnetAddresses(subnet)
			}
			free[subnet.ID] = count
		}
	}
	return free
}

// preferSubnet drops the other subnets in the planned subnet's zone. It drops nothing if the planned subnet is not in
// the list.
func preferSubnet(planned string, subnets []v1alpha1.Subnet) []v1alpha1.Subnet {
	own, found := lo.Find(subnets, func(subnet v1alpha1.Subnet) bool { return subnet.ID == planned })
	return lo.Reject(subnets, func(subnet v1alpha1.Subnet, _ int) bool {
		return found && subnet.Zone == own.Zone && subnet.ID != own.ID
	})
}

// choose picks the subnet with the most free addresses in each zone, and records the batch's pending use of them.
func (a *subnetAddresses) choose(now time.Time, subnets []v1alpha1.Subnet, batch string, nodes, perNode int) map[string]string {
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.DeleteFunc(a.pending, func(_ string, use pendingUse) bool { return now.After(use.expires) })
	byZone := map[string]string{}
	for _, subnet := range subnets {
		if best, chosen := byZone[subnet.Zone]; !chosen || a.free(subnet.ID) > a.free(best) {
			byZone[subnet.Zone] = subnet.ID
		}
	}
	use := pendingUse{nodes: map[string]int{}, perNode: perNode, expires: now.Add(pendingUseLifetime)}
	for _, subnet := range byZone {
		use.nodes[subnet] = nodes
	}
	if a.pending == nil {
		a.pending = map[string]pendingUse{}
	}
	a.pending[batch] = use
	return byZone
}

func (a *subnetAddresses) free(subnet string) int {
	free := a.reported[subnet]
	for _, use := range a.pending {
		free -= use.nodes[subnet] * use.perNode
	}
	return free
}

// recordLaunched reduces a batch's pending use to the subnets that its instances were launched in.
func (a *subnetAddresses) recordLaunched(batch string, instances []cloud.Instance) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if use, found := a.pending[batch]; found {
		clear(use.nodes)
		for _, instance := range instances {
			use.nodes[instance.SubnetID]++
		}
	}
}
