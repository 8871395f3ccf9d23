package aws

import (
	"fmt"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
)

// ownerTags returns the user's tags, overlaid with the tags that name the owning pool or profile.
func (p *Provider) ownerTags(owner string, own map[string]string) map[string]string {
	return lo.Assign(own, map[string]string{v1alpha1.TagCluster: p.options.ClusterName, v1alpha1.TagOwner: owner})
}

// checkOwner fails for a resource that is not tagged as the owner's.
func (p *Provider) checkOwner(what, owner string, tags map[string]string) error {
	if tags[v1alpha1.TagCluster] != p.options.ClusterName || tags[v1alpha1.TagOwner] != owner {
		return fmt.Errorf("%s: %w", what, cloud.ErrNotOwned)
	}
	return nil
}

// provisionerTags returns the user's tags, overlaid with the tags that name the cluster and the Provisioner. IAM
// policies rely on TagCluster.
func (p *Provider) provisionerTags(provisioner string, own map[string]string) map[string]string {
	cluster := p.options.ClusterName
	return lo.Assign(map[string]string{"Name": cluster + "/" + provisioner}, own, p.nodeTags(),
		map[string]string{v1alpha1.TagCluster: cluster, v1alpha1.TagProvisioner: provisioner})
}

// nodeTags are those by which Kubernetes and EKS know a cluster's nodes.
func (p *Provider) nodeTags() map[string]string {
	cluster := p.options.ClusterName
	return map[string]string{"kubernetes.io/cluster/" + cluster: "owned", "eks:eks-cluster-name": cluster}
}
