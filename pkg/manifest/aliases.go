package manifest

import (
	"bytes"

	"go.yaml.in/yaml/v3"
)

// valueBytes is what any value is taken to weigh, besides its text.
const valueBytes = 16

// aliasBytes returns about how much a document's aliases would add to it, without expanding them.
func aliasBytes(text []byte) (int, error) {
	if !bytes.ContainsRune(text, '&') || !bytes.ContainsRune(text, '*') {
		return 0, nil
	}
	var root yaml.Node
	if err := yaml.Unmarshal(text, &root); err != nil {
		return 0, err
	}
	added, anchors := 0, map[*yaml.Node]int{}
	var weigh func(*yaml.Node) int
	weigh = func(node *yaml.Node) int {
		if node.Kind == yaml.AliasNode {
			added = min(added+anchors[node.Alias], maxAliasBytes+1)
			return anchors[node.Alias]
		}
		weight := valueBytes + len(node.Value)
		for _, child := range node.Content {
			weight = min(weight+weigh(child), maxAliasBytes+1)
		}
		if node.Anchor != "" {
			anchors[node] = weight
		}
		return weight
	}
	weigh(&root)
	return added, nil
}
