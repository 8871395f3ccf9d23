package stacks

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"

	"github.com/samber/lo"
)

// check rejects a value that does not match the pattern, so that only plain words reach the template.
func check(flag, pattern, wanted string, values ...string) error {
	allowed := regexp.MustCompile("^(?:" + pattern + ")$")
	if bad, found := lo.Find(values, func(value string) bool { return !allowed.MatchString(value) }); found {
		return fmt.Errorf("%s: %q is not %s", flag, lo.Ellipsis(bad, 120), wanted)
	}
	return nil
}

func (b Bootstrap) validate() error {
	return errors.Join(
		CheckClusterName(b.ClusterName),
		check("--namespace", `[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?`, "a namespace's name", b.Namespace),
		check("--service-account", `[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?`, "a service account's name", b.ServiceAccount),
		check("--oidc-issuer", `|https://[\w.-]+(/[\w.-]+)*`,
			"a URL such as https://oidc.eks.eu-west-1.amazonaws.com/id/ABC", b.OIDCIssuer),
		check("--pass-role", `[\w+=,.@*-][\w+=,.@*/-]*`, "a role's name, such as nodes or team/nodes-*", b.PassRoles...),
		check("--image-parameter", `[\w.*/-]+`, "a parameter's name, such as /images/*", b.ImageParameters...),
		check("--permissions-boundary", `|arn:[a-z-]+:iam::\w+:policy/[\w+=,.@/-]+`, "a policy's ARN", b.PermissionsBoundary),
	)
}

// CheckClusterName applies EKS's rule.
func CheckClusterName(name string) error {
	return check("the cluster's name", `[0-9A-Za-z][\w-]{0,99}`,
		"1 to 100 letters, digits, hyphens and underscores, with a letter or digit first", name)
}

func (c Cluster) validate() error {
	problems := []error{
		c.Bootstrap.validate(),
		check("--kubernetes-version", `|1\.\d\d`, "a minor version such as 1.34", c.Version),
		check("--zones", `[a-z]+(-[a-z]+)+-\d+[a-z]`, "a zone's name such as eu-west-1a", c.Zones...),
		check("--system-instance-type", `[a-z][a-z0-9-]*\.[a-z0-9-]+`, "an instance type such as m6i.large", c.SystemInstanceType),
	}
	if !c.CIDR.Addr().Is4() || c.CIDR.Bits() < 16 || c.CIDR.Bits() > 22 || c.CIDR != c.CIDR.Masked() {
		problems = append(problems, fmt.Errorf("--cidr: %s is not an IPv4 network of a size from /16 to /22", c.CIDR))
	}
	if len(c.Zones) > 0 && (len(c.Zones) != ZoneCount || len(lo.Uniq(c.Zones)) != ZoneCount) {
		problems = append(problems, errors.New("--zones: name three different zones"))
	}
	if len(c.APIAccess) == 0 {
		problems = append(problems, errors.New("--api-access: name at least one network"))
	}
	for _, text := range c.APIAccess {
		if network, err := netip.ParsePrefix(text); err != nil || !network.Addr().Is4() {
			problems = append(problems, fmt.Errorf("--api-access: %q is not an IPv4 network such as 203.0.113.0/24", text))
		}
	}
	return errors.Join(problems...)
}
