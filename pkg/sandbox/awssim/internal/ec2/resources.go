package ec2

import (
	"regexp"
	"strings"
	"time"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

// resource is what everything with an id and tags has.
type resource struct {
	Tags core.Tags `xml:"tagSet"`

	id     string
	kind   kind
	region core.Region
	// visibleAt is when the resource becomes visible to other calls.
	visibleAt time.Time
}

// kind is a type of resource.
type kind struct {
	// name is the one in ARNs and tag specifications.
	name, prefix, notFoundCode, malformedCode string
}

var (
	vpcKind         = kind{"vpc", "vpc", "InvalidVpcID.NotFound", "InvalidVpcID.Malformed"}
	subnetKind      = kind{"subnet", "subnet", "InvalidSubnetID.NotFound", "InvalidSubnetID.Malformed"}
	routeTableKind  = kind{"route-table", "rtb", "InvalidRouteTableID.NotFound", "InvalidRouteTableId.Malformed"}
	groupKind       = kind{"security-group", "sg", "InvalidGroup.NotFound", "InvalidGroupId.Malformed"}
	imageKind       = kind{"image", "ami", "InvalidAMIID.NotFound", "InvalidAMIID.Malformed"}
	templateKind    = kind{"launch-template", "lt", "InvalidLaunchTemplateId.NotFound", "InvalidLaunchTemplateId.Malformed"}
	fleetKind       = kind{"fleet", "fleet", "InvalidFleetId.NotFound", "InvalidFleetId.Malformed"}
	instanceKind    = kind{"instance", "i", "InvalidInstanceID.NotFound", "InvalidInstanceID.Malformed"}
	reservationKind = kind{"capacity-reservation", "cr", "InvalidCapacityReservationId.NotFound", "InvalidCapacityReservationId.Malformed"}
	placementKind   = kind{"placement-group", "pg", "InvalidPlacementGroup.Unknown", "InvalidPlacementGroupId.Malformed"}

	kinds = []kind{vpcKind, subnetKind, groupKind, imageKind, templateKind, fleetKind, instanceKind, reservationKind, placementKind}

	idSuffix = regexp.MustCompile(`^([0-9a-f]{8}|[0-9a-f]{17}|[0-9a-f-]{36})$`)
)

func (k kind) unknown(id string) error {
	if suffix, ours := strings.CutPrefix(id, k.prefix+"-"); !ours || !idSuffix.MatchString(suffix) {
		return wire.Errorf(k.malformedCode, "Invalid id: %q (expecting \"%s-...\")", id, k.prefix)
	}
	return wire.Errorf(k.notFoundCode, "The %s ID '%s' does not exist", k.name, id)
}

func (k kind) arn(region core.Region, id string) string {
	if k == imageKind {
		return region.OwnedARN("ec2", "", "image/"+id)
	}
	return region.ARN("ec2", k.name+"/"+id)
}

// identified is a pointer to something that embeds a resource.
type identified interface{ common() *resource }

func (r *resource) common() *resource { return r }

func (r *resource) access(action string) core.Access {
	return core.Access{Action: action, Resource: r.kind.arn(r.region, r.id), ResourceTags: r.Tags}
}

// register gives a new resource its identity, and files it.
func register[T identified](s *Service, byID map[string]T, k kind, id string, item T) T {
	r := item.common()
	r.id, r.kind, r.region = id, k, s.World.Region
	byID[id], s.resources[id] = item, r
	return item
}

func forget[T identified](s *Service, byID map[string]T, id string) {
	delete(byID, id)
	delete(s.resources, id)
}

// find looks up an id as a caller would see it.
func find[T identified](s *Service, byID map[string]T, k kind, id string) (T, error) {
	item, found := byID[id]
	if !found || item.common().visibleAt.After(s.World.Now) {
		var none T
		return none, k.unknown(id)
	}
	return item, nil
}

// open is find for a caller who must be allowed the call's action on the resource.
func open[T identified](s *Service, c *core.Call, byID map[string]T, k kind, id string) (T, error) {
	item, err := find(s, byID, k, id)
	if err != nil {
		return item, err
	}
	return item, c.Authorize(item.common().access(""))
}

// checkUnknown asks IAM about ids that do not exist. EC2 authorizes before it looks an id up, and a missing resource
// has no tags, so a caller whose policy is scoped by tags is denied instead of getting NotFound.
func (s *Service) checkUnknown(c *core.Call, k kind, ids ...string) error {
	var accesses []core.Access
	for _, id := range ids {
		if r := s.resources[id]; id != "" && (r == nil || r.visibleAt.After(s.World.Now)) {
			accesses = append(accesses, core.Access{Resource: k.arn(s.World.Region, id)})
		}
	}
	return c.Check(accesses...)
}

// creating lists what IAM is asked when an action makes a resource, with or without tags.
func (s *Service) creating(action, resourceType string, tags core.Tags) []core.Access {
	arn := s.World.Region.ARN("ec2", resourceType+"/*")
	accesses := []core.Access{{Action: "ec2:" + action, Resource: arn, RequestTags: tags}}
	if len(tags) > 0 {
		keys := map[string]string{"ec2:CreateAction": action}
		accesses = append(accesses, core.Access{Action: "ec2:CreateTags", Resource: arn, RequestTags: tags, Keys: keys})
	}
	return accesses
}
