package testenv

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

// WantLayout fails unless the struct T has the given fields and size, as in "a@0 b@8 size 16".
// It is for types that are stored in a file, where a change needs a new version of the format.
func WantLayout[T any](t testing.TB, want string) {
	t.Helper()
	stored := reflect.TypeFor[T]()
	var got strings.Builder
	for i := range stored.NumField() {
		if f := stored.Field(i); f.Name != "_" {
			fmt.Fprintf(&got, "%s@%d ", f.Name, f.Offset)
		}
	}
	fmt.Fprint(&got, "size ", stored.Size())
	if got.String() != want {
		t.Errorf("%v has the layout %q", stored, &got)
	}
}
