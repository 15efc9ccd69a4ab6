package record

import (
	"errors"
	"math/bits"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/internal/testenv"
)

func TestStoredLayout(t *testing.T) {
	testenv.WantLayout[Plan](t, "MappedBytes@0 MaxEntryBytes@8 EntryBytes@16 MaxEntries@24 Buckets@32 Cells@40 Levels@48 Segments@56 SegmentBytes@64 Lanes@72 ShortBytes@80 PieceBytes@88 size 96")
	testenv.WantLayout[piece](t, "shape@0 order@4 hash@8 next@16 size 24")
	testenv.WantLayout[head](t, "piece@0 deadline@24 version@32 valueBytes@40 keyBytes@48 inLog@52 chain@56 size 64")
}

func anyPlan(t *testing.T, r *rand.Rand, mostBits int) (Budget, Plan) {
	b := Budget{
		MaxBytes: MinBytes + r.Int64N(MinBytes<<r.IntN(mostBits-16)), PageBytes: 4096,
		EntryBytes: r.IntN(1 << r.IntN(20)), Writers: 1 + r.IntN(64), PrefixHash: r.IntN(4) == 0,
	}
	p, err := NewPlan(b)
	if err != nil {
		t.Fatalf("%+v: %v", b, err)
	}
	return b, p
}

func TestEveryPlanFitsItsBudgetAndItsLargestEntries(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 20_000 {
		b, p := anyPlan(t, r, min(42, bits.UintSize-1))
		if p.Bytes() > p.MappedBytes || p.MappedBytes > b.MaxBytes || p.MappedBytes-p.Bytes() >= p.SegmentBytes+SegmentHeaderBytes+DueBytes {
			t.Fatalf("%+v: %+v takes %d bytes", b, p, p.Bytes())
		}
		// Copies, Readers and uploads may all have their shares at once.
		if taken := (2*p.Share(8)+p.Share(4))/p.SegmentBytes + p.LowWater(); taken > p.Segments {
			t.Fatalf("%+v: %+v needs %d segments", b, p, taken)
		}
		payload := int(r.Int64N(p.MaxEntryBytes + 1))
		inLog, chunks := int64(p.InLog(payload)), int64(p.Chunks(payload))
		if spare := inLog + chunks*p.SegmentBytes - int64(payload); inLog > p.MaxInLog() || spare < 0 || spare >= p.SegmentBytes-p.MaxInLog() {
			t.Fatalf("%+v: %d bytes have %d in the log, and %d chunks", p, payload, inLog, chunks)
		}
	}
}

func TestBadBudgetsAreNamed(t *testing.T) {
	for want, b := range map[string]Budget{
		"below the minimum": {MaxBytes: MinBytes, Reserved: 1},
		"beyond":            {MaxBytes: MaxBytes + 1},
		"EntryBytes":        {MaxBytes: MinBytes, EntryBytes: -1},
	} {
		b.PageBytes = 4096
		if _, err := NewPlan(b); !errors.Is(err, engine.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v", b, err)
		}
	}
}
