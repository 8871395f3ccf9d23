package aws_test

import (
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
)

// firewall refuses the connections of one service.
type firewall struct {
	next    http.RoundTripper
	service string
	refused int
}

func (f *firewall) RoundTrip(request *http.Request) (*http.Response, error) {
	if !strings.Contains(request.Header.Get("Authorization"), "/"+f.service+"/aws4_request") {
		return f.next.RoundTrip(request)
	}
	f.refused++
	return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
}

func TestARefusedConnectionToPricingOrIAMIsNotTriedAgain(t *testing.T) {
	for _, service := range []string{"pricing", "iam"} {
		a := newAccount(t)
		wall := &firewall{next: a.sim, service: service}
		a.config.HTTPClient = &http.Client{Transport: wall}
		a.restart()
		builtIn, profile := lo.Must(a.Catalog(t.Context())).BuiltIn, a.resolve(v1alpha1.Provider{}, v1alpha1.Resolved{}).InstanceProfile
		if builtIn != (service == "pricing") || profile != awssim.InstanceProfile || wall.refused != 1 {
			t.Errorf("%s: built-in is %t, the profile is %q, and %d connections were refused", service, builtIn, profile, wall.refused)
		}
	}
}
