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
	testenv.WantLayout[Plan](t, "MappedBytes@0 MaxEntryBytes@8 Segments@16 SegmentBytes@24 Lanes@32 ShortBytes@40 PieceBytes@48 StartPages@56 MinPages@64 MaxPages@72 PageBuckets@80 CellPages@88 Cells@96 Levels@104 MaxEntries@112 size 120")
	testenv.WantLayout[piece](t, "shape@0 order@4 hash@8 next@16 size 24")
	testenv.WantLayout[Lease](t, "shape@0 order@4 hash@8 Word@16 Holder@24 Patience@32 size 48")
	testenv.WantLayout[engine.Patience](t, "Last@0 first@8 extra@12 size 16")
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
		if p.Bytes() > p.MappedBytes || p.MappedBytes > b.MaxBytes || p.MappedBytes-p.Bytes() >= p.SegmentBytes+SegmentHeaderBytes+tablesBytes {
			t.Fatalf("%+v: %+v takes %d bytes", b, p, p.Bytes())
		}
		// Copies, Readers and uploads may all have their shares at once, beside the largest index.
		if taken := (p.Share(CopiesShare)+p.Share(ReadersShare)+p.Share(UploadsShare))/p.SegmentBytes + p.LowWater() + p.MaxPages + p.CellPages; taken > p.Segments {
			t.Fatalf("%+v: %+v needs %d segments", b, p, taken)
		}
		if p.MinPages < 1 || p.StartPages < p.MinPages || p.MaxPages < p.StartPages || p.CellPages < 1 || p.MaxEntries < 16 {
			t.Fatalf("%+v: %+v has no room for its index", b, p)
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
