package kubelet

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"net/netip"
	"strings"

	"github.com/spf13/pflag"
	cliflag "k8s.io/component-base/cli/flag"
	"sigs.k8s.io/yaml"

	"github.com/fleetwright/fleetwright/pkg/catalog"
)

const (
	nodeConfigMediaType = "application/node.eks.aws"
	nodeConfigVersion   = "node.eks.aws/v1alpha1"
)

type nodeConfig struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Spec       struct {
		Cluster struct {
			Name                 string `json:"name"`
			APIServerEndpoint    string `json:"apiServerEndpoint"`
			CertificateAuthority string `json:"certificateAuthority"`
			CIDR                 string `json:"cidr"`
		} `json:"cluster"`
		Instance struct {
			LocalStorage struct {
				Strategy string `json:"strategy"`
			} `json:"localStorage"`
		} `json:"instance"`
		Kubelet struct {
			Config json.RawMessage `json:"config"`
			Flags  []string        `json:"flags"`
		} `json:"kubelet"`
	} `json:"spec"`
}

// readAL2023 does what nodeadm does. Later NodeConfigs win, maps merge by key, lists are replaced, and flags add up.
func readAL2023(userData string, hardware *catalog.InstanceType) (*bootstrap, error) {
	documents, err := nodeConfigDocuments(userData)
	if err != nil {
		return nil, err
	}
	// The reserved memory follows the network's pod limit, whatever limit the user data sets.
	pods := networkPodLimit(hardware)
	b := &bootstrap{podDevice: "/dev/xvda", config: config{
		MaxPods: pods, KubeReserved: defaultReserved(hardware, pods), EvictionHard: defaultEviction(),
		KubeReservedCgroup: "/runtime", SystemReservedCgroup: "/system",
	}}
	var (
		flags []string
		cidr  string
	)
	for _, document := range documents {
		var part nodeConfig
		if err := yaml.Unmarshal(document, &part); err != nil {
			return nil, fmt.Errorf("reading a NodeConfig: %w", err)
		}
		if part.APIVersion != nodeConfigVersion || part.Kind != "NodeConfig" {
			return nil, fmt.Errorf("found %q of %q in place of a NodeConfig of %s", part.Kind, part.APIVersion, nodeConfigVersion)
		}
		if err := b.merge(part); err != nil {
			return nil, err
		}
		cidr = cmp.Or(part.Spec.Cluster.CIDR, cidr)
		flags = append(flags, part.Spec.Kubelet.Flags...)
	}
	if _, err := netip.ParsePrefix(cidr); err != nil {
		return nil, fmt.Errorf("spec.cluster.cidr: %w", err)
	}
	return b, b.applyFlags(flags)
}

func (b *bootstrap) merge(part nodeConfig) error {
	cluster := part.Spec.Cluster
	b.clusterName = cmp.Or(cluster.Name, b.clusterName)
	b.endpoint = cmp.Or(cluster.APIServerEndpoint, b.endpoint)
	b.certificate = cmp.Or(cluster.CertificateAuthority, b.certificate)
	if strategy := part.Spec.Instance.LocalStorage.Strategy; strategy != "" {
		b.instanceStore = strategy == "RAID0"
	}
	if part.Spec.Kubelet.Config == nil {
		return nil
	}
	// Decoding into the old list would blend its elements with the new ones.
	earlier := b.config.Taints
	b.config.Taints = nil
	if err := json.Unmarshal(part.Spec.Kubelet.Config, &b.config); err != nil {
		return fmt.Errorf("spec.kubelet.config: %w", err)
	}
	if b.config.Taints == nil {
		b.config.Taints = earlier
	}
	return nil
}

// applyFlags lets flags override the configuration. They pass through a systemd unit, which splits them at
// spaces and drops quotes.
func (b *bootstrap) applyFlags(flags []string) error {
	set := pflag.NewFlagSet("kubelet", pflag.ContinueOnError)
	set.ParseErrorsAllowlist.UnknownFlags = true
	set.SetOutput(io.Discard)
	set.Var(cliflag.NewMapStringString(&b.labels), "node-labels", "")
	set.Var(cliflag.NewMapStringString(&b.config.KubeReserved), "kube-reserved", "")
	set.Var(cliflag.NewMapStringString(&b.config.SystemReserved), "system-reserved", "")
	set.Var(cliflag.NewLangleSeparatedMapStringString(&b.config.EvictionHard), "eviction-hard", "")
	set.StringVar(&b.config.ReservedSystemCPUs, "reserved-cpus", b.config.ReservedSystemCPUs, "")
	set.Int64Var(&b.config.MaxPods, "max-pods", b.config.MaxPods, "")
	set.Int64Var(&b.config.PodsPerCore, "pods-per-core", b.config.PodsPerCore, "")
	set.Func("register-with-taints", "", func(list string) error {
		b.config.Taints = nil
		for text := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
			b.config.Taints = append(b.config.Taints, parseTaint(text))
		}
		return nil
	})
	line := strings.NewReplacer(`"`, "", "'", "").Replace(strings.Join(flags, " "))
	if err := set.Parse(strings.Fields(line)); err != nil {
		return fmt.Errorf("spec.kubelet.flags: %w", err)
	}
	if set.NArg() > 0 {
		return fmt.Errorf("spec.kubelet.flags: the kubelet takes no argument such as %q", set.Arg(0))
	}
	return nil
}

// nodeConfigDocuments returns the NodeConfig parts of a MIME message. Other user data is one NodeConfig.
func nodeConfigDocuments(userData string) ([][]byte, error) {
	body, boundary := multipartBody(userData)
	if body == nil {
		return [][]byte{[]byte(userData)}, nil
	}
	var documents [][]byte
	for parts := multipart.NewReader(body, boundary); ; {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // A wrapped EOF is a message that was cut short.
			break
		} else if err != nil {
			return nil, fmt.Errorf("reading the MIME message: %w", err)
		}
		if mediaType, _, _ := mime.ParseMediaType(part.Header.Get("Content-Type")); mediaType != nodeConfigMediaType {
			continue
		}
		var content io.Reader = part
		if strings.EqualFold(part.Header.Get("Content-Transfer-Encoding"), "base64") {
			content = base64.NewDecoder(base64.StdEncoding, part)
		}
		document, err := io.ReadAll(content)
		if err != nil {
			return nil, fmt.Errorf("reading the MIME message: %w", err)
		}
		documents = append(documents, document)
	}
	if len(documents) == 0 {
		return nil, errors.New("the MIME message has no " + nodeConfigMediaType + " part")
	}
	return documents, nil
}

func multipartBody(userData string) (body io.Reader, boundary string) {
	message, err := mail.ReadMessage(strings.NewReader(userData))
	if err != nil {
		return nil, ""
	}
	mediaType, parameters, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	if err != nil || !strings.HasPrefix(mediaType, "multipart/") {
		return nil, ""
	}
	return message.Body, parameters["boundary"]
}
