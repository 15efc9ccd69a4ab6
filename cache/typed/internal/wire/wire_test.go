package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/offheap/offheap/cache/typed/internal/randtype"
)

func seeds() uint64 {
	if testing.Short() {
		return 300
	}
	return 3000
}

func mustCompile(t testing.TB, typ reflect.Type) *plan {
	t.Helper()
	p, err := compile(typ)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func mustEncode(t testing.TB, p *plan, dst []byte, v reflect.Value) []byte {
	t.Helper()
	data, err := p.append(dst, placeIn(v))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func decodeNew(p *plan, data []byte) (reflect.Value, error) {
	v := reflect.New(p.root.typ).Elem()
	return v, p.decode(data, placeIn(v))
}

func frameOf(p *plan, body []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(nil, p.tag), uint32(len(body))), body...)
}

func TestRandomValuesComeBack(t *testing.T) {
	for seed := range seeds() {
		r := randtype.New(seed)
		typ := r.Type(4)
		p := mustCompile(t, typ)
		for range 4 {
			want, before := r.Value(typ), bytes.Repeat([]byte{7}, r.IntN(9))
			data := mustEncode(t, p, slices.Grow(slices.Clone(before), r.IntN(40)), want)
			got, err := decodeNew(p, data[len(before):])
			if !bytes.HasPrefix(data, before) {
				t.Fatalf("seed %d: what was in the buffer has changed", seed)
			}
			clear(data)
			if err != nil || randtype.Show(got) != randtype.Show(want) {
				t.Fatalf("seed %d: %v\n got %s, %v\nwant %s", seed, typ, randtype.Show(got), err, randtype.Show(want))
			}
		}
	}
}

// appendToAll appends to every slice that v reaches through exported fields, and drops the results.
func appendToAll(r randtype.Source, v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).IsExported() {
				appendToAll(r, v.Field(i))
			}
		}
	case reflect.Slice:
		_ = reflect.Append(v, r.Value(v.Type().Elem()))
		fallthrough
	case reflect.Array:
		for i := range v.Len() {
			appendToAll(r, v.Index(i))
		}
	}
}

func TestAppendingReachesNothingElse(t *testing.T) {
	for seed := range seeds() {
		r := randtype.New(seed)
		typ := r.Type(3)
		p, want := mustCompile(t, typ), r.Value(typ)
		got, err := decodeNew(p, mustEncode(t, p, nil, want))
		if appendToAll(r, got); err != nil || randtype.Show(got) != randtype.Show(want) {
			t.Fatalf("seed %d: %v\n got %s, %v\nwant %s", seed, typ, randtype.Show(got), err, randtype.Show(want))
		}
	}
}

// Types that reflection has made have no names, so they have one schema only if they are identical.
func TestOnlyItsOwnTypeDecodesAValue(t *testing.T) {
	owners := map[uint64]reflect.Type{}
	var last *plan
	for seed := range seeds() {
		r := randtype.New(seed)
		typ := r.Type(2)
		p := mustCompile(t, typ)
		if owner := owners[p.tag]; owner != nil && owner != typ {
			t.Fatalf("seed %d: %v and %v have one schema", seed, owner, typ)
		}
		if owners[p.tag] = typ; last != nil && last.root.typ != typ {
			if _, err := decodeNew(last, mustEncode(t, p, nil, r.Value(typ))); err != ErrOtherSchema {
				t.Fatalf("seed %d: %v read a %v, with error %v", seed, last.root.typ, typ, err)
			}
		}
		last = p
	}
}

// checkAnyBytes requires that data fails, or is a value that can be stored and read again, and
// that either takes memory in proportion to its length.
func checkAnyBytes(t *testing.T, p *plan, data []byte) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	got, err := decodeNew(p, data)
	runtime.ReadMemStats(&after)
	// A map of one entry has room for eight, and the rest of the process allocates too.
	if took := after.TotalAlloc - before.TotalAlloc; took > 1<<20+1000*uint64(len(data)) {
		t.Fatalf("%v: %d bytes took %d", p.root.typ, len(data), took)
	}
	if err != nil {
		return
	}
	if _, err := decodeNew(p, mustEncode(t, p, nil, got)); err != nil {
		t.Fatalf("%v: %x decodes, but not what it encodes to: %v", p.root.typ, data, err)
	}
}

func TestDamagedBodiesDecodeOrFail(t *testing.T) {
	for seed := range seeds() / 3 {
		r := randtype.New(seed)
		typ := r.Type(4)
		p := mustCompile(t, typ)
		body := mustEncode(t, p, nil, r.Value(typ))[headerBytes:]
		for _, wrong := range [][]byte{body[:r.IntN(len(body))], append(slices.Clip(body), 0)} {
			if _, err := decodeNew(p, frameOf(p, wrong)); err == nil {
				t.Fatalf("seed %d: %d bytes of a body of %d decode", seed, len(wrong), len(body))
			}
		}
		for range 5 {
			at, count := r.IntN(len(body)), binary.AppendUvarint(nil, r.Uint64()>>r.IntN(64))
			checkAnyBytes(t, p, frameOf(p, slices.Concat(body[:at], count, body[at+1:])))
		}
	}
}

// Each level claims as many elements as there are bytes left, which alone would be possible.
func TestNestedFalseCountsTakeLittleMemory(t *testing.T) {
	type list []list
	type table map[uint8]table
	const size = 30_000
	lists, tables := []byte{0}, []byte{0}
	for len(tables) < size/2 {
		lists, tables = binary.AppendUvarint(lists, size/4), append(binary.AppendUvarint(tables, size/8), 0)
	}
	for typ, body := range map[reflect.Type][]byte{reflect.TypeFor[list](): lists, reflect.TypeFor[table](): tables} {
		p := mustCompile(t, typ)
		checkAnyBytes(t, p, frameOf(p, append(body, make([]byte, size-len(body))...)))
	}
}

func TestBytesCannotNestTooDeep(t *testing.T) {
	type link struct{ Next *link }
	p := mustCompile(t, reflect.TypeFor[link]())
	for links, want := range map[int]error{maxDepth: nil, maxDepth + 1: errDeep} {
		if _, err := decodeNew(p, frameOf(p, append(bytes.Repeat([]byte{1}, 1+links), 0))); err != want {
			t.Errorf("%d links: got %v, want %v", links, err, want)
		}
	}
}

func TestImpossibleValuesFail(t *testing.T) {
	for _, c := range []struct {
		typ  reflect.Type
		body string
		want error
	}{
		{reflect.TypeFor[bool](), "\x02", errFlag},
		{reflect.TypeFor[*struct{}](), "\x02", errFlag},
		{reflect.TypeFor[time.Time](), "12345678\x00\xca\x9a\x3b\x00", errTime},
		{reflect.TypeFor[time.Time](), "12345678\x00\x00\x00\x80", errTime},
		{reflect.TypeFor[map[int8]bool](), "\x03a\x00a\x01", errTwice},
		{reflect.TypeFor[map[struct{}]struct{}](), "\xff\xff\xff\x7f", errTwice},
		{reflect.TypeFor[[]struct{ _ [1 << 10]byte }](), "\xff\xff\x03", errShort},
	} {
		p := mustCompile(t, c.typ)
		if _, err := decodeNew(p, frameOf(p, []byte("\x00"+c.body))); err != c.want {
			t.Errorf("%v: got %v, want %v", c.typ, err, c.want)
		}
	}
}

func TestAnIntMustFitTheMachine(t *testing.T) {
	for _, typ := range []reflect.Type{reflect.TypeFor[int](), reflect.TypeFor[uint]()} {
		p := mustCompile(t, typ)
		_, err := decodeNew(p, frameOf(p, binary.LittleEndian.AppendUint64([]byte{0}, 1<<32)))
		if errors.Is(err, errOverflow) != (typ.Size() == 4) {
			t.Errorf("%v of %d bytes: %v", typ, typ.Size(), err)
		}
	}
}

func TestFramesOfLaterVersionsArePassedOver(t *testing.T) {
	p := mustCompile(t, reflect.TypeFor[bool]())
	own, later := frameOf(p, []byte{0, 1}), frameOf(p, []byte("anything"))
	later[0]++
	if _, err := decodeNew(p, later); err != ErrOtherSchema {
		t.Errorf("alone: %v", err)
	}
	if v, err := decodeNew(p, Beside(later, own, 100)); err != nil || !v.Bool() {
		t.Errorf("beside: %v, %v", v, err)
	}
	for _, data := range [][]byte{nil, []byte(`{"some": "JSON text"}`), own[:len(own)-1], append(later, 0)} {
		if _, err := decodeNew(p, data); err != errNotFrames {
			t.Errorf("%q: %v", data, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for seed := range uint64(100) {
		r := randtype.New(seed)
		typ := r.Type(4)
		f.Add(seed, mustEncode(f, mustCompile(f, typ), nil, r.Value(typ))[headerBytes:])
	}
	f.Fuzz(func(t *testing.T, seed uint64, data []byte) {
		p := mustCompile(t, randtype.New(seed%1000).Type(4)) // reflection keeps each type for good
		checkAnyBytes(t, p, frameOf(p, data))
		checkAnyBytes(t, p, data)
	})
}
