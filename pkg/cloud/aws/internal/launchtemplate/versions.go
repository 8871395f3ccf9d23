package launchtemplate

import (
	"context"
	"maps"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws/internal/calls"
	"github.com/fleetwright/fleetwright/pkg/internal/names"
)

// PoolTemplate is a pool's single launch template, which gets a new version for each change because a node group cannot
// switch templates. A version's description is the hash of its content without the user's tags, so versions with the
// same description make the same nodes.
type PoolTemplate struct {
	EC2            *ec2.Client
	Cluster, Owner string
}

func (s PoolTemplate) name() string { return names.Hashed(names.PoolPrefix, s.Cluster+"/"+s.Owner) }

// Find returns the template's id, or "" when there is none with the owner's tags.
func (s PoolTemplate) Find(ctx context.Context) (string, error) {
	reply, err := s.EC2.DescribeLaunchTemplates(ctx, &ec2.DescribeLaunchTemplatesInput{LaunchTemplateNames: []string{s.name()}})
	if strings.Contains(calls.Code(err), "NotFound") {
		return "", nil
	} else if err != nil {
		return "", err
	}
	ours, _ := lo.Find(reply.LaunchTemplates, func(t types.LaunchTemplate) bool {
		return calls.Tag(t.Tags, v1alpha1.TagCluster) == s.Cluster && calls.Tag(t.Tags, v1alpha1.TagOwner) == s.Owner
	})
	return lo.FromPtr(ours.LaunchTemplateId), nil
}

// Ensure returns the version with this content and these tags, and writes only if there is none. They and the spec's
// tags go on a new template and on what it launches.
func (s PoolTemplate) Ensure(ctx context.Context, spec Spec, userTags map[string]string) (*v1alpha1.TemplateVersion, error) {
	tags := lo.Assign(userTags, spec.Tags)
	data, content := spec.Data(), spec.Name()
	data.TagSpecifications = tagsOn(tags, types.ResourceTypeInstance, types.ResourceTypeVolume, types.ResourceTypeNetworkInterface)
	id, err := s.Find(ctx)
	if err != nil {
		return nil, err
	}
	if id == "" {
		created, err := s.EC2.CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{
			LaunchTemplateName: new(s.name()), LaunchTemplateData: data, VersionDescription: &content,
			TagSpecifications: calls.TagSpecifications(tags, types.ResourceTypeLaunchTemplate),
		})
		if err != nil {
			return nil, err
		}
		return &v1alpha1.TemplateVersion{ID: lo.FromPtr(created.LaunchTemplate.LaunchTemplateId), Version: Version}, nil
	}
	number, err := s.versionOf(ctx, id, content, tags)
	if err != nil || number > 0 {
		return &v1alpha1.TemplateVersion{ID: id, Version: number}, err
	}
	created, err := s.EC2.CreateLaunchTemplateVersion(ctx, &ec2.CreateLaunchTemplateVersionInput{
		LaunchTemplateId: &id, LaunchTemplateData: data, VersionDescription: &content,
	})
	if err != nil {
		return nil, err
	}
	return &v1alpha1.TemplateVersion{ID: id, Version: lo.FromPtr(created.LaunchTemplateVersion.VersionNumber)}, nil
}

// versionOf returns the first version with this content and these tags, or 0.
func (s PoolTemplate) versionOf(ctx context.Context, id, content string, tags map[string]string) (int64, error) {
	versions, err := Versions(ctx, s.EC2, id)
	return lo.Min(lo.FilterMap(versions, func(v types.LaunchTemplateVersion, _ int) (int64, bool) {
		given := lo.FirstOrEmpty(lo.FromPtr(v.LaunchTemplateData).TagSpecifications).Tags
		has := lo.Associate(given, func(t types.Tag) (string, string) { return lo.FromPtr(t.Key), lo.FromPtr(t.Value) })
		return lo.FromPtr(v.VersionNumber), lo.FromPtr(v.VersionDescription) == content && maps.Equal(has, tags)
	})), err
}

// Versions lists a template's versions.
func Versions(ctx context.Context, client *ec2.Client, id string) ([]types.LaunchTemplateVersion, error) {
	input := &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: &id, MaxResults: new(int32(200))}
	return calls.All(ctx, ec2.NewDescribeLaunchTemplateVersionsPaginator(client, input),
		func(page *ec2.DescribeLaunchTemplateVersionsOutput) []types.LaunchTemplateVersion {
			return page.LaunchTemplateVersions
		})
}
