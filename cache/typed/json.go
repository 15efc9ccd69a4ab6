package typed

import (
	"bytes"
	"encoding/json"
	"io"
)

// JSON returns the codec that uses encoding/json. It refuses a field that V neither reads
// nor writes, as after a rename, except inside a type with its own UnmarshalJSON. It cannot
// notice that a field is missing, which [Struct] does.
func JSON[V any]() Codec[V] {
	return Codec[V]{
		Append: func(dst []byte, value V) ([]byte, error) {
			data, err := json.Marshal(&value) // by pointer, to find the methods that Unmarshal does
			return append(dst, data...), err
		},
		Decode: decodeJSON[V],
	}
}

func decodeJSON[V any](data []byte) (V, error) {
	var strict V
	d := json.NewDecoder(bytes.NewReader(data))
	d.DisallowUnknownFields()
	unknown := d.Decode(&strict)
	if unknown == nil {
		if _, err := d.Token(); err == io.EOF {
			return strict, nil
		}
	}
	var lenient, zero V
	if err := json.Unmarshal(data, &lenient); err != nil {
		return zero, err
	}
	// A MarshalJSON may add fields that nothing reads, such as a computed total.
	if written, err := json.Marshal(&lenient); err != nil || !hasFieldsOf(parseJSON(written), parseJSON(data)) {
		return zero, unknown
	}
	return lenient, nil
}

// parseJSON returns the tree of valid JSON.
func parseJSON(data []byte) (tree any) {
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	_ = d.Decode(&tree)
	return tree
}

// hasFieldsOf reports whether one tree has every field of another, at any depth.
func hasFieldsOf(tree, other any) bool {
	switch other := other.(type) {
	case map[string]any:
		object, _ := tree.(map[string]any)
		for name, field := range other {
			if own, ok := object[name]; !ok || !hasFieldsOf(own, field) {
				return false
			}
		}
	case []any:
		array, _ := tree.([]any)
		for i, element := range other {
			if i >= len(array) || !hasFieldsOf(array[i], element) {
				return false
			}
		}
	}
	return true
}
