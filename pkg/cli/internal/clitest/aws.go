package clitest

import (
	"os"
	"strings"
	"testing"

	"github.com/samber/lo"
)

// PointAWSAt sends the commands' AWS calls to a server on loopback, whatever the user's environment says.
func PointAWSAt(t *testing.T, endpoint, region string) {
	for _, pair := range os.Environ() {
		if key, _, _ := strings.Cut(pair, "="); strings.HasPrefix(key, "AWS_") {
			t.Setenv(key, "") // This restores it afterwards.
			lo.Must0(os.Unsetenv(key))
		}
	}
	for key, value := range map[string]string{
		"AWS_ENDPOINT_URL": endpoint, "AWS_REGION": region, "AWS_DEFAULT_REGION": region, "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"KUBECONFIG": t.TempDir() + "/kubeconfig",
	} {
		t.Setenv(key, value)
	}
}
