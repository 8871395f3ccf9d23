package aws

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws/internal/calls"
)

// Templates implements cloud.Provider.
func (p *Provider) Templates(ctx context.Context) ([]cloud.Template, error) {
	return p.listTemplates(ctx, func(provisioner string) bool { return provisioner != "" })
}

// listTemplates lists this cluster's templates whose Provisioner tag is wanted.
func (p *Provider) listTemplates(ctx context.Context, wanted func(provisioner string) bool) ([]cloud.Template, error) {
	pages := ec2.NewDescribeLaunchTemplatesPaginator(p.ec2, &ec2.DescribeLaunchTemplatesInput{
		Filters: []types.Filter{p.ofCluster()}, MaxResults: new(int32(200)),
	})
	templates, err := calls.All(ctx, pages, func(page *ec2.DescribeLaunchTemplatesOutput) []cloud.Template {
		return lo.FilterMap(page.LaunchTemplates, func(template types.LaunchTemplate, _ int) (cloud.Template, bool) {
			return cloud.Template{
				ID: lo.FromPtr(template.LaunchTemplateId), CreatedAt: lo.FromPtr(template.CreateTime),
				UsedAt: p.templates.UsedAt(lo.FromPtr(template.LaunchTemplateName)),
			}, wanted(calls.Tag(template.Tags, v1alpha1.TagProvisioner))
		})
	})
	if err != nil {
		return nil, fmt.Errorf("listing launch templates: %w", err)
	}
	return templates, nil
}

// DeleteTemplate implements cloud.Provider. A template that is already gone is no error.
func (p *Provider) DeleteTemplate(ctx context.Context, id string) error {
	defer p.templates.Forget(id)
	_, err := p.ec2.DeleteLaunchTemplate(ctx, &ec2.DeleteLaunchTemplateInput{LaunchTemplateId: &id})
	if err == nil || isTemplateMissing(err) || calls.Denied(err) && p.lacksTemplate(ctx, id) {
		return nil
	}
	return fmt.Errorf("deleting the launch template %s: %w", id, err)
}

func isTemplateMissing(err error) bool {
	return classOf(calls.Code(err), "").kind == cloud.TemplateMissing
}

// lacksTemplate reports whether any of the templates no longer exists. Under an IAM policy that is scoped by tags, only
// a Describe call can tell: every other call on a missing template is denied.
func (p *Provider) lacksTemplate(ctx context.Context, ids ...string) bool {
	_, err := p.ec2.DescribeLaunchTemplates(ctx, &ec2.DescribeLaunchTemplatesInput{LaunchTemplateIds: ids})
	return isTemplateMissing(err)
}

func (p *Provider) deleteTemplates(ctx context.Context, owner string) error {
	templates, err := p.listTemplates(ctx, func(provisioner string) bool { return provisioner == owner })
	for _, template := range templates {
		err = errors.Join(err, p.DeleteTemplate(ctx, template.ID))
	}
	return err
}

// versionText is always a number, since a Context has been reported to fail beside $Latest and $Default.
func versionText(version int64) *string { return new(strconv.FormatInt(version, 10)) }

// templateVersion reads $Latest and $Default as 0, which is no version that we asked for.
func templateVersion(id, version *string) v1alpha1.TemplateVersion {
	number, _ := strconv.ParseInt(lo.FromPtr(version), 10, 64)
	return v1alpha1.TemplateVersion{ID: lo.FromPtr(id), Version: number}
}
