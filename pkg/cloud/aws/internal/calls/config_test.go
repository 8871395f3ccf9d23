package calls

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/metrics"
)

type answer func(*http.Request) (*http.Response, error)

func (a answer) Do(request *http.Request) (*http.Response, error) { return a(request) }

func emptyReply() *http.Response {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("<Response/>"))}
}

func client(reply answer, unpaced bool) *ec2.Client {
	config := aws.Config{Region: "us-east-1", BaseEndpoint: new("http://127.0.0.1:1"), HTTPClient: reply}
	return ec2.NewFromConfig(Configure(config, metrics.NewRegistry(nil), unpaced))
}

func TestCallsKeepToTheirBucket(t *testing.T) {
	for unpaced, want := range map[bool]time.Duration{false: 2 * time.Second, true: 0} {
		synctest.Test(t, func(t *testing.T) {
			ec2Client := client(func(request *http.Request) (*http.Response, error) {
				if !strings.Contains(request.UserAgent(), "fleetwright/") {
					t.Errorf("the user agent is %s", request.UserAgent())
				}
				return emptyReply(), nil
			}, unpaced)
			start := time.Now()
			for range 60 {
				lo.Must(ec2Client.DeleteLaunchTemplate(t.Context(), &ec2.DeleteLaunchTemplateInput{}))
			}
			if took := time.Since(start).Round(time.Millisecond); took != want {
				t.Errorf("60 calls took %s of virtual time, want %s", took, want)
			}
		})
	}
}

func TestALateReadOfTheRequestIsNoError(t *testing.T) {
	var body io.Reader
	lo.Must(client(func(request *http.Request) (*http.Response, error) {
		body = request.Body
		return emptyReply(), nil
	}, true).DeleteLaunchTemplate(t.Context(), &ec2.DeleteLaunchTemplateInput{}))
	if _, err := io.Copy(io.Discard, body); err != nil {
		t.Errorf("net/http would close the connection over %v", err)
	}
}

func TestAHungCallEndsAndIsNoRefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := client(func(request *http.Request) (*http.Response, error) {
			<-request.Context().Done()
			return nil, request.Context().Err()
		}, false).DeleteLaunchTemplate(t.Context(), &ec2.DeleteLaunchTemplateInput{})
		if err == nil || Refused(err) {
			t.Errorf("got %v", err)
		}
	})
}
