package source

import (
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/manifest"
)

// Complete completes the name of a Pod, Node or Namespace from the live cluster.
func (f *Flags) Complete(kind string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) (names []string, _ cobra.ShellCompDirective) {
		c, err := f.connect()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		namespace, prefix := f.Namespace(), ""
		if before, _, found := strings.Cut(typed, "/"); found {
			namespace, prefix = before, before+"/"
		}
		list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind + "List"}}
		_ = c.each(cmd.Context(), list, func(object manifest.Object) { // A shell has no place for the error.
			names = append(names, prefix+object.GetName())
		}, client.InNamespace(namespace))
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}
