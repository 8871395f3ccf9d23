package aws

import (
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws/internal/calls"
)

// orDiscovery returns the terms, or else the default one.
func (p *Provider) orDiscovery(terms []v1alpha1.SelectorTerm) []v1alpha1.SelectorTerm {
	if len(terms) > 0 {
		return terms
	}
	return []v1alpha1.SelectorTerm{{Tags: map[string]string{v1alpha1.TagDiscovery: p.options.ClusterName}}}
}

// termFilters turns a term into filters. An id is a filter too, since an unknown one would fail the call.
func termFilters(term v1alpha1.SelectorTerm, idFilter, nameFilter string) []types.Filter {
	var filters []types.Filter
	if term.ID != "" {
		filters = append(filters, calls.Filter(idFilter, term.ID))
	}
	if term.Name != "" {
		filters = append(filters, calls.Filter(nameFilter, term.Name))
	}
	return append(filters, calls.Pairs(term.Tags, func(key, value *string) types.Filter { return calls.Filter("tag:"+*key, *value) })...)
}

// describeTerms puts terms into words, such as "name web-* and tag team=a, or id sg-1".
func describeTerms(terms ...v1alpha1.SelectorTerm) string {
	return strings.Join(lo.Map(terms, func(term v1alpha1.SelectorTerm, _ int) string {
		return strings.Join(lo.Map(termFilters(term, "id", "name"), func(filter types.Filter, _ int) string {
			if key, isTag := strings.CutPrefix(*filter.Name, "tag:"); isTag {
				return "the tag " + key + "=" + filter.Values[0]
			}
			return "the " + *filter.Name + " " + filter.Values[0]
		}), " and ")
	}), ", or ")
}

// selectsReservation matches a term as EC2's filters would.
func selectsReservation(term v1alpha1.SelectorTerm, reservation types.CapacityReservation) bool {
	unsetOr := func(wanted, actual string) bool { return wanted == "" || wanted == actual }
	has := func(key, pattern string) bool {
		expression := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(pattern))
		return slices.ContainsFunc(reservation.Tags, func(tag types.Tag) bool {
			matched, err := regexp.MatchString("^(?s)"+expression+"$", lo.FromPtr(tag.Value))
			return lo.FromPtr(tag.Key) == key && err == nil && matched
		})
	}
	for key, pattern := range term.Tags {
		if !has(key, pattern) {
			return false
		}
	}
	return unsetOr(term.ID, lo.FromPtr(reservation.CapacityReservationId)) && unsetOr(term.OwnerID, lo.FromPtr(reservation.OwnerId)) &&
		unsetOr(term.InstanceMatchCriteria, string(reservation.InstanceMatchCriteria)) && (term.Name == "" || has("Name", term.Name))
}
