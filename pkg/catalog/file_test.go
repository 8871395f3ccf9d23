package catalog_test

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/fleetwright/fleetwright/pkg/catalog"
)

const (
	header = "name,arch,vcpu,memory_mib,max_enis,ipv4_per_eni,zones,on_demand_usd_per_hour,spot_usd_per_hour\n"
	row    = "m5.large,amd64,2,8192,3,10,eu-west-1b eu-west-1a,0.107,eu-west-1a=0.04\n"
	// stored is a file of version 1, which every later release must read.
	stored = "#fleetwright_catalog,1\n#region,eu-west-1\n#price_source,\"an account, today\"\n" + header + row
)

func TestReadTakesFilesAsTheyAreSaved(t *testing.T) {
	want := &catalog.Catalog{Region: "eu-west-1", PriceSource: "an account, today", Types: []*catalog.InstanceType{{
		Name: "m5.large", Arch: "amd64", VCPU: 2, MemoryMiB: 8192, MaxENIs: 3, IPv4PerENI: 10,
		Zones: []string{"eu-west-1a", "eu-west-1b"}, OnDemand: 0.107, Spot: map[string]float64{"eu-west-1a": 0.04},
	}}}
	for name, file := range map[string]string{
		"as written":        stored,
		"BOM and CRLF":      "\ufeff" + strings.ReplaceAll(stored, "\n", "\r\n"),
		"comments and gaps": "# our \"prices\", by hand\n\n" + stored + ",,,\n",
		"an unknown column": strings.ReplaceAll(stored, "\n", ",note\n"),
		"no region":         strings.Replace(stored, "#region,eu-west-1\n", "", 1),
	} {
		got, err := catalog.Read(strings.NewReader(file))
		if difference := cmp.Diff(want, got); err != nil || difference != "" {
			t.Errorf("%s: %v %s", name, err, difference)
		}
	}
}

func TestReadSaysWhatIsWrong(t *testing.T) {
	for want, file := range map[string]string{
		"no instance types":                         header,
		`row 1: the header has no column "arch"`:    "name\n",
		`starts with "name;arch;`:                   strings.ReplaceAll(header, ",", ";"),
		"must be zones with spaces between":         header + strings.Replace(row, "eu-west-1a", "eu-west-1c;eu-west-1a", 1),
		`row 1: the catalog has version "2"`:        "#fleetwright_catalog,2\n",
		`row 2: m5.large: vcpu: "two" must be`:      header + strings.Replace(row, ",2,", ",two,", 1),
		`row 2: m5.large: arch: "x86"`:              header + strings.Replace(row, "amd64", "x86", 1),
		`m5.large: on_demand_usd_per_hour: "NaN"`:   header + strings.Replace(row, "0.107", "NaN", 1),
		`m5.large: spot_usd_per_hour: "eu-west-1a"`: header + strings.Replace(row, "=0.04", "", 1),
		"row 3: m5.large: name: it is in row 2":     header + row + row,
		"row 2: it has 2 fields":                    header + "m5.large,amd64\n",
		"at most 16 MiB":                            strings.Repeat("x", 17<<20),
	} {
		if _, err := catalog.Read(strings.NewReader(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestWriteLosesNothing(t *testing.T) {
	want := catalog.Embedded()
	want.Types[0].Spot = map[string]float64{"us-east-1a": 0.0123, "us-east-1b": 0.02}
	var file bytes.Buffer
	if err := want.Write(&file); err != nil {
		t.Fatal(err)
	}
	if got, err := catalog.Read(&file); err != nil || !reflect.DeepEqual(got, want) || got.Region != "us-east-1" {
		t.Errorf("the catalog came back changed, with the error %v", err)
	}
}

// FuzzRead checks that whatever is read can be used, and comes back the same once it is written.
func FuzzRead(f *testing.F) {
	f.Add(stored)
	f.Add("\ufeff# ours\r\n" + header + row)
	f.Add("\ufeff" + header + strings.Replace(row, "eu-west-1a=", "eu-w\xc1st-1a=", 1))
	everyColumn, file := catalog.Embedded(), new(strings.Builder)
	everyColumn.Types = []*catalog.InstanceType{everyColumn.Type("g5.xlarge"), everyColumn.Type("t4g.nano")}
	if err := everyColumn.Write(file); err != nil {
		f.Fatal(err)
	}
	f.Add(file.String())
	f.Fuzz(func(t *testing.T, file string) {
		c, err := catalog.Read(strings.NewReader(file))
		if err != nil {
			return
		}
		for _, it := range c.Types {
			if _, allocatable := catalog.Size(it, catalog.Setup{}); allocatable.Memory < 0 ||
				len(it.Labels()) == 0 || c.Type(it.Name) != it {
				t.Errorf("%+v was read, and cannot be used", it)
			}
		}
		var written bytes.Buffer
		if err := c.Write(&written); err != nil {
			t.Fatal(err)
		}
		if again, err := catalog.Read(&written); err != nil || !cmp.Equal(c, again, cmpopts.EquateEmpty()) {
			t.Errorf("it came back changed, with the error %v: %s", err, cmp.Diff(c, again))
		}
	})
}
