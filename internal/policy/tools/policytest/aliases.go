package policytest

import "go.yaml.in/yaml/v3"

// maxAliased bounds the text that a file's aliases stand for, in bytes.
const maxAliased = 16 << 20

// checkAliases refuses aliases that form a loop or multiply past maxAliased.
// The YAML library would not notice either, since each UnmarshalYAML starts a decoder of its own.
func checkAliases(root *yaml.Node) error {
	sizes, aliased := map[*yaml.Node]int{}, 0
	var measure func(node *yaml.Node) (size int, err error)
	measure = func(node *yaml.Node) (size int, err error) {
		if node.Kind == yaml.AliasNode {
			// An anchor comes before its aliases, so it lacks a size only while it is being measured.
			if size = sizes[node.Alias]; size == 0 {
				return 0, mistake(node, "the anchor %q contains itself", node.Value)
			}
			if aliased += size; aliased > maxAliased {
				return 0, mistake(node, "written out, the aliases would add more than %d MiB", maxAliased>>20)
			}
			return size, nil
		}
		size = len(node.Value) + len(", ")
		for _, inner := range node.Content {
			innerSize, err := measure(inner)
			if err != nil {
				return 0, err
			}
			size += innerSize
		}
		if node.Anchor != "" {
			sizes[node] = size
		}
		return size, nil
	}
	_, err := measure(root)
	return err
}
