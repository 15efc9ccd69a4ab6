package keys

import (
	"reflect"
	"strings"
	"testing"

	"github.com/offheap/offheap/cache/typed/internal/randtype"
)

func mustLayOut(t testing.TB, typ reflect.Type, namespace string) *layout {
	t.Helper()
	l, err := newLayout(typ, namespace)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func storedOf(l *layout, key reflect.Value) string {
	return string(l.append(nil, place{key.Addr().UnsafePointer()}))
}

// identity is the same for keys that are equal, or have the same NaN.
func identity(key reflect.Value) string {
	text := randtype.Show(key)
	for _, zero := range [][2]string{{"-0 ", "0 "}, {"-0]", "0]"}, {"-0i", "+0i"}, {"(-0+", "(0+"}, {"(-0-", "(0-"}} {
		text = strings.ReplaceAll(text+" ", zero[0], zero[1])
	}
	return text
}

func TestKeysComeBackAndNeverCollide(t *testing.T) {
	type owner struct {
		namespace string
		typ       reflect.Type
		key       string
	}
	owners, forms := map[string]owner{}, map[owner]string{}
	for seed := range uint64(2000) {
		r := randtype.New(seed)
		typ, namespace := r.KeyType(2), []string{"", "a", "aa", "a\xff"}[r.IntN(4)]
		l := mustLayOut(t, typ, namespace)
		for range 20 {
			key, back := r.Value(typ), reflect.New(typ)
			own, stored := owner{namespace, typ, identity(key)}, storedOf(l, key)
			if !strings.HasPrefix(stored, namespace) || !l.decode(stored, place{back.UnsafePointer()}) || identity(back.Elem()) != own.key {
				t.Fatalf("seed %d: %v is stored as %q, and comes back as %v", seed, own, stored, back.Elem())
			}
			if other, ok := owners[stored]; ok && other != own {
				t.Fatalf("seed %d: %v and %v collide", seed, own, other)
			}
			if other, ok := forms[own]; ok && other != stored {
				t.Fatalf("seed %d: %v is stored as %q and as %q", seed, own, stored, other)
			}
			owners[stored], forms[own] = own, stored
		}
	}
}

func TestOnlyWhatAppendWritesIsAKey(t *testing.T) {
	type key struct {
		B bool
		F float32
		S string
	}
	c, err := New[key]("n")
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]bool{
		"\x01\x00\x00\x00\x00a\x00\x00":      true,
		"\x02\x00\x00\x00\x00a\x00\x00":      false,
		"\x01\x00\x00\x00\x80a\x00\x00":      false,
		"\x01\x00\x00\x00\x00a\x00b\x00\x00": false,
		"\x01\x00\x00\x00\x00a\x00\x00b":     false,
		"\x01\x00\x00\x00\x00a":              false,
		"\x01\x00":                           false,
	} {
		if _, ok := c.Decode(c.prefix + text); ok != want {
			t.Errorf("%q: got %v", text, ok)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for seed := range uint64(30) {
		r := randtype.New(seed)
		typ := r.KeyType(2)
		l := mustLayOut(f, typ, "n")
		f.Add(seed, storedOf(l, r.Value(typ))[len(l.prefix):])
	}
	f.Fuzz(func(t *testing.T, seed uint64, text string) {
		typ := randtype.New(seed % 1000).KeyType(2)
		l, key := mustLayOut(t, typ, "n"), reflect.New(typ)
		if l.decode(l.prefix+text, place{key.UnsafePointer()}) && storedOf(l, key.Elem()) != l.prefix+text {
			t.Errorf("%q is read as %v, which has other bytes", text, key.Elem())
		}
	})
}
