package aws

import (
	"context"
	"strings"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws/internal/calls"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws/internal/launchtemplate"
)

// ResolvePool implements cloud.Pools.
func (p *Provider) ResolvePool(ctx context.Context, pool v1alpha1.Pool, all *catalog.Catalog) (found cloud.PoolResources, err error) {
	cluster, err := p.clusterInfo(ctx, clusterLifetime)
	if err != nil {
		return found, err
	}
	spec := pool.PoolSpec()
	if unknown := lo.Filter(spec.InstanceTypes, func(name string, _ int) bool { return all.Type(name) == nil }); len(unknown) > 0 {
		return found, cloud.NewConfigError("spec.instanceTypes", "%s offers no %s", all.Region, strings.Join(unknown, " or "))
	}
	types := lo.Map(spec.InstanceTypes, func(name string, _ int) *catalog.InstanceType { return all.Type(name) })
	found.Resolved, err = p.resolve(ctx, cluster, pool.Ref().String(), spec.Provider, pool.PoolStatus().Resolved, lookupsFor(pool, cluster))
	if err != nil {
		return found, asRefusal(err)
	}
	managed, isManaged := pool.(*v1alpha1.ManagedMachinePool)
	var image v1alpha1.AMI
	if isManaged && !managed.HasOwnImage() {
		image, err = sharedImage(types, catalog.FamilyOf(spec.Provider.AMIFamily).AMITypes())
		found.AMIType = image.ID
		image = v1alpha1.AMI{RootDevice: "/dev/xvda"} // EKS supplies the image, so the template names none.
	} else {
		image, err = sharedImage(types, found.AMIs)
	}
	if err != nil || isManaged && !managed.HasTemplate() {
		return found, err
	}
	template := launchtemplate.For(spec.Provider, found.Resolved, image)
	template.Tags = p.ownerTags(pool.Ref().String(), p.nodeTags())
	if template.UserData, err = poolUserData(cluster, pool, types, image.ID == ""); err != nil {
		return found, cloud.NewConfigError("spec.provider.userData", "%v", err)
	}
	found.Content = template.Name()
	found.Template, err = p.templateOf(pool).Ensure(ctx, template, spec.Provider.Tags)
	return found, asRefusal(err)
}

// TemplateContents implements cloud.Pools.
func (p *Provider) TemplateContents(ctx context.Context, id string) (map[int64]string, error) {
	versions, err := launchtemplate.Versions(ctx, p.ec2, id)
	if strings.Contains(calls.Code(err), "NotFound") {
		return nil, nil
	}
	return lo.Associate(versions, func(v ec2types.LaunchTemplateVersion) (int64, string) {
		return lo.FromPtr(v.VersionNumber), lo.FromPtr(v.VersionDescription)
	}), asRefusal(err)
}

// lookupsFor returns the look-ups that a pool needs. A node group skips those that EKS has a default for.
func lookupsFor(pool v1alpha1.Pool, cluster clusterInfo) lookups {
	managed, isManaged := pool.(*v1alpha1.ManagedMachinePool)
	if !isManaged {
		return allLookups
	}
	return lookups{
		images: managed.HasOwnImage(), securityGroups: len(managed.Spec.Provider.SecurityGroupSelectorTerms) > 0,
		defaultSubnets: cluster.subnetTerms(),
	}
}

func (p *Provider) templateOf(pool v1alpha1.Pool) launchtemplate.PoolTemplate {
	return launchtemplate.PoolTemplate{EC2: p.ec2, Cluster: p.options.ClusterName, Owner: pool.Ref().String()}
}

// ReleasePool implements cloud.Pools.
func (p *Provider) ReleasePool(ctx context.Context, pool v1alpha1.Pool) error {
	id, err := p.templateOf(pool).Find(ctx)
	if id != "" {
		err = p.DeleteTemplate(ctx, id)
	}
	if err == nil && pool.Ref().Kind == v1alpha1.KindMachinePool {
		err = p.deleteProfiles(ctx, pool.Ref().String())
	}
	return asRefusal(err)
}

// sharedImage returns the one image that suits all of a pool's instance types.
func sharedImage(types []*catalog.InstanceType, images []v1alpha1.AMI) (shared v1alpha1.AMI, _ error) {
	for _, t := range types {
		switch image, suited := catalog.ImageFor(t, images); {
		case !suited:
			return shared, cloud.NewConfigError("spec.instanceTypes", "none of the images suits %s", t.Name)
		case shared.ID != "" && image.ID != shared.ID:
			return shared, cloud.NewConfigError("spec.instanceTypes", "%s and %s need different images, so they need a pool each",
				types[0].Name, t.Name)
		default:
			shared = image
		}
	}
	return shared, nil
}
