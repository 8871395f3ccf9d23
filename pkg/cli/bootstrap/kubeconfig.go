package bootstrap

import (
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/fleetwright/fleetwright/pkg/cli/internal/stacks"
)

// kubeconfig keeps a cluster's entry under its ARN, as "aws eks update-kubeconfig" does.
type kubeconfig struct{ *clientcmd.PathOptions }

func addKubeconfigFlag(flags *pflag.FlagSet) kubeconfig {
	k := kubeconfig{clientcmd.NewDefaultPathOptions()}
	flags.StringVar(&k.LoadingRules.ExplicitPath, "kubeconfig", "", "The kubeconfig `file` to edit (default: the one that kubectl uses)")
	return k
}

// check finds a broken file before the long wait, and not after it.
func (k kubeconfig) check() error {
	_, err := k.GetStartingConfig()
	return err
}

func (k kubeconfig) edit(change func(*api.Config)) error {
	config, err := k.GetStartingConfig()
	if err != nil {
		return err
	}
	change(config)
	if err := clientcmd.ModifyConfig(k, *config, false); err != nil {
		return fmt.Errorf("writing the kubeconfig: %w", err)
	}
	return nil
}

func (k kubeconfig) add(a *account, cluster string, outputs map[string]string) error {
	authority, err := base64.StdEncoding.DecodeString(outputs[stacks.OutputCertificate])
	if err != nil {
		return fmt.Errorf("reading the cluster's certificate authority: %w", err)
	}
	token := &api.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1beta1", InteractiveMode: api.IfAvailableExecInteractiveMode,
		Command: "aws", Args: []string{"eks", "get-token", "--region", a.config.Region, "--cluster-name", cluster, "--output", "json"},
	}
	if a.profile != "" {
		token.Args = append(token.Args, "--profile", a.profile)
	}
	name := outputs[stacks.OutputClusterARN]
	return k.edit(func(config *api.Config) {
		config.Clusters[name] = &api.Cluster{Server: outputs[stacks.OutputEndpoint], CertificateAuthorityData: authority}
		config.AuthInfos[name] = &api.AuthInfo{Exec: token}
		if config.Contexts[name] == nil { // One that exists may have a namespace.
			config.Contexts[name] = &api.Context{Cluster: name, AuthInfo: name}
		}
		config.CurrentContext = name
	})
}

func (k kubeconfig) remove(a *account, cluster string) error {
	ending := ":eks:" + a.config.Region + ":" + a.id + ":cluster/" + cluster
	return k.edit(func(config *api.Config) {
		for name := range config.Clusters {
			if strings.HasSuffix(name, ending) {
				delete(config.Clusters, name)
				delete(config.AuthInfos, name)
				delete(config.Contexts, name)
			}
		}
		if strings.HasSuffix(config.CurrentContext, ending) {
			config.CurrentContext = ""
		}
	})
}
