package schema

import (
	"fmt"
	"reflect"
	"strings"
)

// Refusal returns the error for a part of root that cannot be kept. The path is the
// selectors that lead to it, such as ".Items[i].Done".
func Refusal(root reflect.Type, path string, part reflect.Type, why string) error {
	if path == "" {
		return fmt.Errorf("type %v: %s", root, why)
	}
	return fmt.Errorf("field %s of %v has type %v: %s", strings.TrimPrefix(path, "."), root, part, why)
}
