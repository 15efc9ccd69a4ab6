package cache

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/offheap/offheap/cache/internal/snapshot"
)

// This makes no Tables, since each pair of types would add seconds to every build of the tests.
// TestGoldenFieldNames has a moved field in a real one.
func TestASnapshotRefusesAFieldThatHasMoved(t *testing.T) {
	type (
		key   struct{ User, Item int32 }
		span  struct{ Min, Max int64 }
		value struct{ Old, New [2]span }
	)
	var file bytes.Buffer
	if err := snapshot.NewWriter(&file, tableLayout[key, value](), time.Now()).Close(); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		moved  string
		layout snapshot.Layout
	}{
		{"", tableLayout[key, value]()},
		{"", tableLayout[struct{ Account, Item int32 }, struct{ A, B [2]struct{ Low, High int64 } }]()},
		{"", tableLayout[struct{ Min, Max int32 }, value]()}, // those of the value have stayed
		{"Item", tableLayout[struct{ Item, User int32 }, value]()},
		{"Item", tableLayout[struct{ Item, Shop int32 }, value]()},
		{"New", tableLayout[key, struct{ New, Old [2]span }]()},
		{"Max", tableLayout[key, struct {
			Old [2]span
			New [2]struct{ Max, Min int64 }
		}]()},
	} {
		_, err := snapshot.NewReader(bytes.NewReader(file.Bytes()), c.layout)
		refused := errors.Is(err, ErrIncompatible) && strings.Contains(err.Error(), "field "+c.moved)
		if c.moved == "" && err != nil || c.moved != "" && !refused {
			t.Errorf("%v: got %v, where the moved field is %q", c.layout.Fields, err, c.moved)
		}
	}
}
