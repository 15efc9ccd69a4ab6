package record

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/keyhash"
	"github.com/offheap/offheap/internal/atomics"
)

func newData(t *testing.T) (*Data, *Plan) {
	p, err := NewPlan(Budget{MaxBytes: 1 << 20, PageBytes: 4096, Writers: 2})
	if err != nil {
		t.Fatal(err)
	}
	a, err := arena.New(int(p.DataBytes()), arena.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { a.Close() })
	at, _ := a.Alloc(int(p.DataBytes()), LineBytes)
	d := NewData(a.Bytes(at, int(p.DataBytes())), &p)
	return &d, &p
}

func noise(r *rand.Rand, n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(r.Uint32())
	}
	return b
}

func TestShortRecordsReadBackAndStayInTheirRoom(t *testing.T) {
	d, _ := newData(t)
	r := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		key, value := noise(r, r.IntN(70)), noise(r, r.IntN(150))
		deadline := []expiry.Deadline{expiry.Never, expiry.Deadline(r.Int64())}[r.IntN(2)]
		s, at := ShortShape(len(key), len(value), deadline), Location(8*(1+r.IntN(100)))
		clear(d.bytes[:2048])
		d.At(at).Put(s, string(key), value, deadline)
		var h Header
		if !d.Decode(at, &h) || h != (Header{Shape: s, KeyBytes: len(key), ValueBytes: len(value), Deadline: deadline, InLog: len(key) + len(value)}) {
			t.Fatalf("%d and %d bytes until %d became %+v", len(key), len(value), deadline, h)
		}
		if rec := d.At(at); !bytes.Equal(rec.Key(s), key) || !bytes.Equal(rec.Value(s), value) || !s.IsShortWithKey(len(key)) || s.IsShortWithKey(len(key)+1) {
			t.Fatalf("%d and %d bytes read back wrong", len(key), len(value))
		}
		if due, size := d.Expiry(at, s); due != deadline || size != ShortBytes(len(key)+len(value), deadline) {
			t.Fatalf("%d bytes expire at %d", size, due)
		}
		d.At(at).MarkDead(atomics.Shared, s)
		if dead := d.ShapeAt(at); !dead.IsDead() || dead.IsLiveShort() || dead.IsShortWithKey(len(key)) || dead.Bytes() != s.Bytes() {
			t.Fatalf("%#x became %#x", s, dead)
		}
		clear(d.BytesAt(at, s.Bytes()))
		if bytes.Count(d.bytes[:2048], []byte{0}) != 2048 {
			t.Fatalf("%#x was written outside its room", s)
		}
	}
}

func TestKeyDiffsSeeEveryByte(t *testing.T) {
	d, _ := newData(t)
	for n := range 64 {
		if !keyhash.Fits(n) {
			continue
		}
		key, r := make([]byte, n), d.At(0)
		r.Put(ShortShape(n, 1, expiry.Never), string(key), []byte{1}, expiry.Never)
		for i := -1; i < n; i++ {
			other := slices.Clone(key)
			if i >= 0 {
				other[i] = 1
			}
			if differs := r.FrontDiff(string(other))|r.BackDiff(string(other)) != 0; differs != (i >= 0) {
				t.Errorf("byte %d of %d: differs is %v", i, n, differs)
			}
		}
	}
}

func TestALongEntryOutlastsTheMoveOfAFragment(t *testing.T) {
	d, _ := newData(t)
	payload, owner := noise(rand.New(rand.NewPCG(1, 3)), 300), Owner{7, 8}
	from := Source{payload[:130], payload[130:]}
	want := Header{KeyBytes: 130, ValueBytes: 1170, Deadline: 9, InLog: 300, Chain: 5, Version: 6}
	from.CopyTo(d.PutHead(1000, owner, &want, 100), 0)
	from.CopyTo(d.PutFragment(0, 1000, owner, 100), 100)
	from.CopyTo(d.PutFragment(400, 0, owner, 100), 200)

	w := d.FirstPiece(1000)
	if w.AtFragment() || !d.NextPiece(&w, 300) || !w.AtFragment() || d.OwnerAt(w.At) != owner {
		t.Fatalf("the walk is at %+v", w)
	}
	size := d.ShapeAt(0).Bytes()
	d.Copy(2000, 0, size)
	w.Relink(2000)
	clear(d.BytesAt(0, size))
	d.Renew(1000, d.ShapeAt(1000), 10)

	var got []byte
	for w, more := d.FirstPiece(1000), true; more; more = d.NextPiece(&w, 300) {
		got = append(got, w.Payload...)
	}
	var h Header
	want.Shape, want.Deadline = d.ShapeAt(1000), 10
	if !d.Decode(1000, &h) || h != want || !bytes.Equal(got, payload) || d.Decode(400, &h) {
		t.Errorf("got %+v, and %d bytes", h, len(got))
	}
}

// A read outside the data would panic, or fault.
func TestGarbageStaysInBoundsAndEnds(t *testing.T) {
	d, p := newData(t)
	r := rand.New(rand.NewPCG(1, 4))
	for i := 0; i < len(d.bytes); i += 8 {
		binary.NativeEndian.PutUint64(d.bytes[i:], r.Uint64()>>r.IntN(64)|r.Uint64N(4)<<30)
	}
	decoded := 0
	for range 200_000 {
		var h Header
		at := Location(r.Uint64() >> r.IntN(64))
		s := d.ShapeAt(at)
		d.Expiry(at, s)
		d.Prefetch(at)
		d.At(at).Warm()
		if s.Bytes() <= 0 {
			t.Fatalf("a cursor would never pass %#x", s)
		}
		if !d.Decode(at, &h) {
			continue
		}
		decoded++
		if int64(h.ValueBytes) > p.MaxEntryBytes || h.InLog > h.PayloadBytes() {
			t.Fatalf("%+v is accepted", h)
		}
		for w, steps := d.FirstPiece(at), 0; !s.IsShort() && d.NextPiece(&w, h.InLog); steps++ {
			if steps > h.InLog {
				t.Fatalf("the walk from %d does not end", at)
			}
		}
	}
	if decoded < 1000 {
		t.Errorf("only %d were decoded", decoded)
	}
}
