package typed_test

import (
	"container/list"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"net/url"
	"os"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/offheap/offheap/cache/typed"
)

func structOf[V any](t testing.TB) typed.Codec[V] {
	t.Helper()
	codec, err := typed.Struct[V]()
	if err != nil {
		t.Fatal(err)
	}
	return codec
}

// convert stores a value under Struct, and reads it as a To.
func convert[To, From any](t *testing.T, value From) (To, error) {
	t.Helper()
	data, err := structOf[From](t).Append(nil, value)
	if err != nil {
		t.Fatal(err)
	}
	return structOf[To](t).Decode(data)
}

func comesBack[V any](t *testing.T, want V) V {
	t.Helper()
	got, err := convert[V](t, want)
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	return got
}

// A lossy's methods keep only N.
type lossy struct {
	N    uint8
	Hook func()
}

func (l lossy) MarshalBinary() ([]byte, error) {
	if l.N == 0 {
		return nil, errZero
	}
	return []byte(strings.Repeat("x", int(l.N))), nil
}

func (l *lossy) UnmarshalBinary(b []byte) error {
	if l.N = uint8(len(b)); l.N == 13 {
		return errUnlucky
	}
	return nil
}

var errZero, errUnlucky = errors.New("zero"), errors.New("unlucky")

// A stamped declares its own methods over those of a field that it embeds.
type stamped struct {
	time.Time
	Done chan int
}

func (s stamped) AppendBinary(b []byte) ([]byte, error) {
	return binary.AppendVarint(b, s.Unix()), nil
}

func (s *stamped) UnmarshalBinary(b []byte) error {
	seconds, _ := binary.Varint(b)
	s.Time = time.Unix(seconds, 0).UTC()
	return nil
}

// A queue has a lock, and points to a part of itself.
type queue struct {
	mu    sync.Mutex
	items list.List
	saves int
}

func (q *queue) MarshalBinary() (b []byte, _ error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.saves++
	for e := q.items.Front(); e != nil; e = e.Next() {
		b = append(b, e.Value.(byte))
	}
	return b, nil
}

func (q *queue) UnmarshalBinary(b []byte) error {
	for _, item := range b {
		q.items.PushBack(item)
	}
	return nil
}

func TestATypesOwnMarshallingIsUsed(t *testing.T) {
	link, _ := url.Parse("https://user@example.com/" + strings.Repeat("a", 200) + "?q=1")
	comesBack(t, struct {
		link   *url.URL
		Prefix netip.Prefix
		Peers  map[netip.Addr][]netip.AddrPort
		Long   lossy
		At     stamped
	}{
		link, netip.MustParsePrefix("192.0.2.0/24"),
		map[netip.Addr][]netip.AddrPort{netip.IPv6Loopback(): {netip.MustParseAddrPort("[fe80::1%eth0]:80")}},
		lossy{N: 200}, stamped{Time: time.Unix(5, 0).UTC()},
	})
	if _, err := structOf[[]lossy](t).Append(nil, []lossy{{}}); !errors.Is(err, errZero) {
		t.Errorf("writing: %v", err)
	}
	if got, err := convert[lossy](t, lossy{N: 13}); !errors.Is(err, errUnlucky) || got.N != 0 {
		t.Errorf("reading: %v, %v", got, err)
	}
}

func TestMethodsBehindAPointerGetNoCopy(t *testing.T) {
	q := new(queue)
	q.items.PushBack(byte(1))
	got, err := convert[*queue](t, q)
	if err != nil || q.saves != 1 {
		t.Fatalf("got %v, after %d saves", err, q.saves)
	}
	if got.items.Remove(got.items.Front()); got.items.Len() != 0 {
		t.Error("the list's elements belong to another")
	}
}

func TestEmbeddingLosesNoField(t *testing.T) {
	type (
		event struct {
			time.Time
			Name string
		}
		host struct {
			netip.Addr
			port int
		}
		rack struct {
			*host
			Row int
		}
		page struct {
			*url.URL
			Title string
		}
		instant time.Time
	)
	h := host{netip.MustParseAddr("192.0.2.1"), 80}
	comesBack(t, event{time.Unix(1, 2).UTC(), "launch"})
	comesBack(t, h)
	comesBack(t, []rack{{&h, 3}, {nil, 4}})
	comesBack(t, page{&url.URL{Host: "example.com"}, "Example"})
	comesBack(t, instant(time.Unix(1, 2).UTC()))
	comesBack(t, new(big.Int).Lsh(big.NewInt(-3), 200))
}

func TestATimeKeepsItsInstantAndOffset(t *testing.T) {
	for _, want := range []time.Time{{}, time.Now(), time.Now().In(time.FixedZone("LMT", -17762)), time.Date(-300_000, 1, 1, 0, 0, 0, 1, time.UTC)} {
		got, err := convert[time.Time](t, want)
		if err != nil || !got.Equal(want) || got.Format("-07:00:00") != want.Format("-07:00:00") {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	}
}

func TestANaNKeepsItsBits(t *testing.T) {
	const signalling = 0x7fa00001
	if got, err := convert[[]float32](t, []float32{math.Float32frombits(signalling)}); err != nil || math.Float32bits(got[0]) != signalling {
		t.Errorf("got %v, %v", got, err)
	}
}

func refusal[V any]() error {
	_, err := typed.Struct[V]()
	return err
}

func TestRefusalsNameTheField(t *testing.T) {
	type item struct{ Done chan int }
	for field, err := range map[string]error{
		"field Err ":           refusal[struct{ Err error }](),
		"field On.Save ":       refusal[struct{ On struct{ Save func() } }](),
		"field Items[i].Done ": refusal[struct{ Items []*item }](),
		"field Extra[k] ":      refusal[struct{ Extra map[string]any }](),
		"field Raw[i] ":        refusal[struct{ Raw [2]unsafe.Pointer }](),
		"field mu ":            refusal[*struct{ mu sync.Mutex }](),
		"field Zone ":          refusal[struct{ Zone *time.Location }](),
		"type interface {}":    refusal[any](),
	} {
		if err == nil || !strings.Contains(err.Error(), field) {
			t.Errorf("want %q in %v", field, err)
		}
	}
}

type node struct {
	Next    *node
	Kids    []node
	ByName  map[string]node
	Numbers []int32
}

func TestACycleIsAnErrorFromTheWrite(t *testing.T) {
	ring := &node{Numbers: make([]int32, 50_000)} // too large to go round 10,000 times
	ring.Next = &node{Next: &node{Next: ring}}
	kids, byName := make([]node, 1), map[string]node{}
	kids[0].Kids, byName["self"] = kids, node{ByName: byName}
	c := typed.New(newCache(t), structOf[node](t))
	for i, value := range []node{*ring, {Kids: kids}, {ByName: byName}} {
		c.Set("k", node{})
		if err := c.Set("k", value); err == nil || !strings.Contains(err.Error(), "has a cycle, through") || c.Has("k") {
			t.Errorf("%d: got %v, and the old value is there: %v", i, err, c.Has("k"))
		}
	}
	shared := &node{Numbers: []int32{1}}
	comesBack(t, node{Next: shared, Kids: []node{{Next: shared}, {Next: shared}}})
}

func TestWhateverNestingIsWrittenIsRead(t *testing.T) {
	codec := structOf[node](t)
	for name, wrap := range map[string]func(node) node{
		"pointers": func(n node) node { return node{Next: &n} },
		"slices":   func(n node) node { return node{Kids: []node{n}} },
		"maps":     func(n node) node { return node{ByName: map[string]node{"": n}} },
	} {
		value := node{Numbers: []int32{1}}
		for range 9999 {
			value = wrap(value)
		}
		data, err := codec.Append(nil, value)
		if _, readErr := codec.Decode(data); err != nil || readErr != nil {
			t.Errorf("%s, at the limit: %v, %v", name, err, readErr)
		}
		if _, err := codec.Append(nil, wrap(value)); err == nil || !strings.Contains(err.Error(), "10000 deep") {
			t.Errorf("%s, past it: %v", name, err)
		}
	}
}

func TestPartsThatAreSharedManyTimesOverAreAnError(t *testing.T) {
	if os.Getenv("OFFHEAP_LONG") == "" || math.MaxInt == math.MaxInt32 {
		t.Skip("needs OFFHEAP_LONG=1, and some GiB")
	}
	value := &node{Numbers: make([]int32, 1<<20)}
	for range 9 { // 2 GiB
		value = &node{Kids: []node{{Next: value}, {Next: value}}}
	}
	if _, err := structOf[*node](t).Append(nil, value); err == nil || !strings.Contains(err.Error(), "takes more than") {
		t.Errorf("got %v", err)
	}
}

// The collector must see what a caller puts in a slice that shares its allocation with bytes.
func TestADecodedSliceKeepsWhatIsStoredInIt(t *testing.T) {
	var all [][]string
	for i := range 200 {
		tags := comesBack(t, []string{"a", "b", "c"})
		tags[1] = fmt.Sprintf("%040d", i)
		all = append(all, tags)
	}
	runtime.GC()
	for i, tags := range all {
		if want := fmt.Sprintf("%040d", i); tags[0] != "a" || tags[1] != want {
			t.Fatalf("got %q, want %q", tags, want)
		}
	}
}

func decodes[To, From any](t *testing.T) bool {
	t.Helper()
	_, err := convert[To](t, *new(From))
	return err == nil
}

func TestFieldsCountInASchemaAndNamesOfTypesDoNot(t *testing.T) {
	type (
		cents int64
		base  struct {
			ID, Price int64
			Next      *base
		}
		twin struct {
			ID    int64 `json:"id"`
			_     int
			Price cents
			Next  *twin
		}
		unrolled struct {
			ID, Price int64
			Next      *twin
		}
		renamed struct {
			ID, Cost int64
			Next     *renamed
		}
		reordered struct {
			Price, ID int64
			Next      *reordered
		}
		retyped struct {
			ID    int64
			Price float64
			Next  *retyped
		}
		longer struct {
			ID, Price int64
			Next      *longer
			Extra     struct{}
		}
		differsBelow struct {
			ID, Price int64
			Next      *renamed
		}
	)
	if !decodes[twin, base](t) || !decodes[unrolled, base](t) {
		t.Error("a type with the same fields does not decode")
	}
	for i, ok := range []bool{
		decodes[renamed, base](t), decodes[reordered, base](t), decodes[retyped, base](t), decodes[longer, base](t),
		decodes[differsBelow, base](t), decodes[int, int64](t), decodes[string, []byte](t), decodes[netip.Prefix, netip.Addr](t),
	} {
		if ok {
			t.Errorf("change %d decodes", i)
		}
	}
}

// An inline's text points into its own buffer.
type inline struct {
	buffer [8]byte
	text   []byte
}

func (v inline) MarshalBinary() ([]byte, error) { return v.text, nil }

func (v *inline) UnmarshalBinary(b []byte) error {
	v.text = append(v.buffer[:0], b...)
	return nil
}

func TestStructKeepsWhatPointsIntoItself(t *testing.T) {
	type places struct {
		Field   inline
		Behind  *inline
		InMap   map[int]inline
		InBoth  *map[int][1]inline
		InSlice map[int][]inline
		Addr    netip.Addr
	}
	of := func(text string) inline { return inline{text: []byte(text)} }
	behind := of("b")
	got, err := convert[places](t, places{
		of("a"), &behind, map[int]inline{1: of("c"), 2: of("d")}, &map[int][1]inline{1: {of("e")}}, map[int][]inline{1: {of("f")}}, netip.IPv6Loopback(),
	})
	if err != nil {
		t.Fatal(err)
	}
	var text []byte
	for _, v := range []inline{got.Field, *got.Behind, got.InMap[1], got.InMap[2], (*got.InBoth)[1][0], got.InSlice[1][0]} {
		text = append(text, v.text...)
	}
	if string(text) != "abcdef" || got.Addr != netip.IPv6Loopback() {
		t.Errorf("got %q and %v", text, got.Addr)
	}
}
