package eks

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"net/textproto"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
)

// bootstrap is what EKS tells a node group's instances about joining.
type bootstrap struct {
	cluster *Cluster
	labels  map[string]string
	taints  []taint
	maxPods int
}

// merge adds the bootstrap to the user's own user data, whose settings win. Both are in base64.
func (b bootstrap) merge(family, userData string) (string, error) {
	own, err := base64.StdEncoding.DecodeString(userData)
	if err != nil {
		return "", err
	}
	merge := b.mergeMIME
	if catalog.FamilyOf(v1alpha1.AMIFamily(family)).UserData == catalog.BottlerocketUserData {
		merge = b.mergeTOML
	}
	merged, err := merge(own)
	return base64.StdEncoding.EncodeToString(merged), err
}

type table = map[string]any

func (b bootstrap) nodeConfig() ([]byte, error) {
	flags := []string{"--node-labels=" + labels.Set(b.labels).String()}
	if len(b.taints) > 0 {
		taints := lo.Map(b.taints, func(t taint, _ int) string { return t.Key + "=" + t.Value + ":" + taintEffects[t.Effect] })
		flags = append(flags, "--register-with-taints="+strings.Join(taints, ","))
	}
	c := b.cluster
	return yaml.Marshal(table{"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": table{
		"cluster": table{
			"name": c.Name, "apiServerEndpoint": c.Endpoint, "certificateAuthority": c.CertificateAuthority.Data,
			"cidr": c.Network.ServiceIPv4CIDR + c.Network.ServiceIPv6CIDR,
		},
		"kubelet": table{"config": table{"maxPods": b.maxPods}, "flags": flags},
	}})
}

func (b bootstrap) mergeMIME(own []byte) ([]byte, error) {
	config, err := b.nodeConfig()
	if err != nil {
		return nil, err
	}
	const boundary = "EKS-MANAGED-NODE-GROUP"
	var merged bytes.Buffer
	fmt.Fprintf(&merged, "MIME-Version: 1.0\r\nContent-Type: multipart/mixed; boundary=%q\r\n\r\n", boundary)
	parts := multipart.NewWriter(&merged)
	add := func(header textproto.MIMEHeader, content io.Reader) error {
		part, err := parts.CreatePart(header)
		if err == nil {
			_, err = io.Copy(part, content)
		}
		return err
	}
	if err := errors.Join(
		parts.SetBoundary(boundary),
		add(textproto.MIMEHeader{"Content-Type": {"application/node.eks.aws"}}, bytes.NewReader(config)),
		eachPart(own, add),
		parts.Close(),
	); err != nil {
		return nil, fmt.Errorf("user data was not in the MIME multipart format: %w", err)
	}
	return merged.Bytes(), nil
}

func eachPart(userData []byte, visit func(textproto.MIMEHeader, io.Reader) error) error {
	if len(userData) == 0 {
		return nil
	}
	message, err := mail.ReadMessage(bytes.NewReader(userData))
	if err != nil {
		return err
	}
	_, parameters, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	if err != nil {
		return err
	}
	for parts, seen := multipart.NewReader(message.Body, parameters["boundary"]), 0; ; seen++ {
		part, err := parts.NextRawPart()
		if errors.Is(err, io.EOF) && seen > 0 {
			return nil
		}
		if err != nil {
			return err
		}
		if err := visit(part.Header, part); err != nil {
			return err
		}
	}
}

func (b bootstrap) mergeTOML(own []byte) ([]byte, error) {
	var settings table
	if err := toml.Unmarshal(own, &settings); err != nil {
		return nil, fmt.Errorf("user data was not in the TOML format: %w", err)
	}
	taints := table{}
	for key, ofKey := range lo.GroupBy(b.taints, func(t taint) string { return t.Key }) {
		taints[key] = lo.Map(ofKey, func(t taint, _ int) string { return t.Value + ":" + taintEffects[t.Effect] })
	}
	return toml.Marshal(mergeTables(table{"settings": table{"kubernetes": table{
		"cluster-name": b.cluster.Name, "api-server": b.cluster.Endpoint, "cluster-certificate": b.cluster.CertificateAuthority.Data,
		"max-pods": b.maxPods, "node-taints": taints, "node-labels": lo.MapValues(b.labels, func(value, _ string) any { return value }),
	}}}, settings))
}

func mergeTables(base, top table) table {
	for key, value := range top {
		below, wasTable := base[key].(table)
		if above, isTable := value.(table); wasTable && isTable {
			value = mergeTables(below, above)
		}
		base[key] = value
	}
	return base
}
