package main

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/samber/lo"
	"k8s.io/utils/clock"
	"sigs.k8s.io/yaml"

	"github.com/fleetwright/fleetwright/pkg/cloud/aws"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/controllers"
	"github.com/fleetwright/fleetwright/pkg/controllers/observe"
	"github.com/fleetwright/fleetwright/pkg/controllers/report"
	"github.com/fleetwright/fleetwright/pkg/history"
	"github.com/fleetwright/fleetwright/pkg/loop"
	"github.com/fleetwright/fleetwright/pkg/metrics"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/settings"
)

// placeholder finds the name in {{ $labels.name }} or {{ $value | format }}.
var placeholder = regexp.MustCompile(`\{\{ \$(?:labels\.)?(\w+)[^}]*\}\}`)

// definitions builds the whole controller, on a simulator in this process, to see what it registers.
func definitions() []metrics.Definition {
	env := loop.Env{
		Metrics:  metrics.NewRegistry(nil),
		Clock:    clock.RealClock{},
		State:    state.NewCache(state.Options{}),
		Settings: settings.Default,
		Client:   &loop.Client{},
		History:  &history.Queue{},
	}
	config := sdk.Config{
		Region: awssim.Region, Credentials: credentials.NewStaticCredentialsProvider("none", "none", ""),
		BaseEndpoint: new("http://127.0.0.1:1"), HTTPClient: &http.Client{Transport: awssim.New(awssim.Options{})},
	}
	provider := lo.Must(aws.New(context.Background(), config, aws.Options{ClusterName: awssim.ClusterName, Metrics: env.Metrics}))
	gates := settings.NewGates()
	lo.Must0(gates.Set("AllAlpha=true,AllBeta=true"))
	report.NewProcess(env)
	observe.New(env, nil, 0)
	controllers.Loops(env, provider, aws.NewQueue(config, awssim.QueueName), gates)
	return slices.SortedFunc(slices.Values(env.Metrics.Definitions()), func(a, b metrics.Definition) int {
		return cmp.Compare(a.Name, b.Name)
	})
}

func metricsPage() *page {
	p := newPage("metrics", "Metrics and alerts", "What the controller serves at /metrics, and the alerts that come with the chart.", 8)
	p.add("## Metrics")
	p.add("Each name starts with `fleetwright_`, and no label grows with the number of pods or nodes. " +
		"The series of namespaces and teams are [bounded](/tasks/costs/#how-many-series-there-are). " +
		"The basic metrics of Go and client-go are served too.")
	p.table("Name", "Type", "Description")
	for _, d := range definitions() {
		description := prose(d.Help)
		if len(d.Labels) > 0 {
			description += " Labels: `" + strings.Join(d.Labels, "`, `") + "`."
		}
		p.row(code(strings.TrimPrefix(d.Name, "fleetwright_")), d.Type, description)
	}
	p.alerts("charts/fleetwright/monitoring/rules.yaml")
	return p
}

func (p *page) alerts(path string) {
	var file struct {
		Groups []struct {
			Rules []struct {
				Alert, For  string
				Labels      struct{ Severity string }
				Annotations struct{ Summary string }
			}
		}
	}
	lo.Must0(yaml.Unmarshal(lo.Must(os.ReadFile(path)), &file))
	p.add("## Alerts")
	p.table("Alert", "Severity", "After", "Summary")
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			p.row(code(rule.Alert), rule.Labels.Severity, rule.For, placeholder.ReplaceAllString(rule.Annotations.Summary, "*$1*"))
		}
	}
}
