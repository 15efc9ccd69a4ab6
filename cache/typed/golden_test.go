package typed_test

import (
	"encoding/hex"
	"math"
	"net/netip"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/offheap/offheap/cache/typed"
	"github.com/offheap/offheap/cache/typed/internal/randtype"
	"github.com/offheap/offheap/cache/typed/internal/schema"
)

// golden returns the line of testdata/struct1.txt that has a name. Add to that file, and never change it.
func golden(t *testing.T, name string) (fields []string) {
	t.Helper()
	text, err := os.ReadFile("testdata/struct1.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		if fields = strings.Split(strings.TrimSpace(line), "\t"); fields[0] == name {
			return fields[1:]
		}
	}
	return []string{"", ""}
}

func checkGolden[V any](t *testing.T, name string, value V) {
	t.Helper()
	codec, want := structOf[V](t), golden(t, name)
	data, err := codec.Append(nil, value)
	if got := []string{schema.Describe(reflect.TypeFor[V]()), hex.EncodeToString(data)}; err != nil || !slices.Equal(got, want) {
		t.Errorf("error %v, and the line\n%s\t%s", err, name, strings.Join(got, "\t"))
	}
	data, _ = hex.DecodeString(want[1])
	if got, err := codec.Decode(data); err != nil || randtype.Show(reflect.ValueOf(got)) != randtype.Show(reflect.ValueOf(value)) {
		t.Errorf("%s: got %+v, %v", name, got, err)
	}
}

type numbers struct {
	B   bool
	I   int
	I8  int8
	I16 int16
	I32 int32
	I64 int64
	U   uint
	U8  uint8
	U16 uint16
	U32 uint32
	U64 uint64
	P   uintptr
	F32 float32
	F64 float64
	C64 complex64
	c   complex128
}

var someNumbers = numbers{true, -2, -3, -4, -5, -6, 7, 8, 9, 10, 11, 12, 1.5, math.Inf(-1), 1 + 2i, 3 + 4i}

func TestGoldenValues(t *testing.T) {
	type item struct {
		ID    int64
		Name  string
		Sizes []int32
	}
	type mixed struct {
		A int32
		B int64
	}
	checkGolden(t, "item", item{7, "tea", []int32{1, 2}})
	checkGolden(t, "numbers", someNumbers)
	checkGolden(t, "strings", [][]string{nil, {}, {"", "é", strings.Repeat("x", 130)}})
	checkGolden(t, "slices", struct {
		Bytes []byte
		Ints  []int
		Mixed []mixed
		Pairs [][2]complex64
		Bools []bool
		Empty []struct{}
		Blank []struct{ _ int }
	}{[]byte{1}, []int{-1}, []mixed{{2, 3}}, [][2]complex64{{1i}}, []bool{true, false}, make([]struct{}, 3), make([]struct{ _ int }, 2)})
	checkGolden(t, "times", [...]time.Time{{}, time.Unix(1_700_000_000, 5).UTC(), time.Unix(-1, 0).In(time.FixedZone("", -12600))})
	checkGolden(t, "recursive", node{Next: &node{Kids: []node{{}}}, ByName: map[string]node{"a": {ByName: map[string]node{}}}})
	checkGolden(t, "marshalled", struct {
		Addr netip.Addr
		Own  counter
	}{netip.MustParseAddr("192.0.2.1"), 3})
}

// A counter is marshalled in unary.
type counter uint8

func (c counter) MarshalBinary() ([]byte, error) { return make([]byte, c), nil }
func (c *counter) UnmarshalBinary(b []byte) error {
	*c = counter(len(b))
	return nil
}

func checkGoldenKey[K comparable](t *testing.T, name string, key K) {
	t.Helper()
	c := newCache(t)
	keyed[K](t, c, "shop", typed.String()).Set(key, "")
	if got := hex.EncodeToString([]byte(slices.Collect(c.Keys())[0])); got != golden(t, name)[0] {
		t.Errorf("got the line\n%s\t%s", name, got)
	}
}

func TestGoldenKeys(t *testing.T) {
	checkGoldenKey(t, "key of numbers", someNumbers)
	checkGoldenKey(t, "key of strings", struct {
		Names [2]string
		Sum   [3]byte
	}{[2]string{"a\x00b", ""}, [3]byte{1, 2, 3}})
}
