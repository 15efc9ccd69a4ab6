package log

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/policy"
)

// These types are stored in a cache's file, and are the same on every architecture. A
// change to one needs a new version of the layout: see docs/file-format.md.
func TestStoredLayout(t *testing.T) {
	for stored, want := range map[reflect.Type]string{
		reflect.TypeFor[Roster]():         "CounterRows@0 LeaseSets@8 size 16",
		reflect.TypeFor[Plan]():           "MappedBytes@0 MaxEntryBytes@8 EntryBytes@16 MaxEntries@24 Buckets@32 Cells@40 Levels@48 Segments@56 SegmentBytes@64 Lanes@72 ShortBytes@80 PieceBytes@88 size 96",
		reflect.TypeFor[memberRow]():      "token@0 claims@8 size 64",
		reflect.TypeFor[claim]():          "used@0 wanted@8 ticket@16 check@20 size 24",
		reflect.TypeFor[leaseFlag]():      "Bool@0 serials@64 turns@124 size 128",
		reflect.TypeFor[piece]():          "shape@0 order@4 hash@8 next@16 size 24",
		reflect.TypeFor[head]():           "piece@0 deadline@24 version@32 valueBytes@40 keyBytes@48 inLog@52 chain@56 size 64",
		reflect.TypeFor[segment]():        "kind@0 queue@1 lane@2 pinned@3 size@4 older@8 newer@12 serial@16 dead@24 due@32 shortened@40 youngUntil@48 chain@56 nextChunk@64 order@68 hash@72 holders@80 size 96",
		reflect.TypeFor[sharedState]():    "free@0 garbage@8 entries@16 nextDue@24 latest@32 opened@40 windowShort@48 flag@128 queues@136 freeHead@168 used@172 serial@176 pinned@184 scanned@192 cells@200 earliest@208 reapings@216 repairs@224 balance@256 size 512",
		reflect.TypeFor[queue]():          "oldest@0 newest@4 length@8 size 16",
		reflect.TypeFor[cellPool]():       "head@0 used@4 size 8",
		reflect.TypeFor[policy.Balance](): "time@0 entries@128 inMain@136 target@144 growDebt@152 shrinkDebt@160 evicted@168 laps@184 size 256",
		reflect.TypeFor[lane]():           "flag@0 bucket@8 home@16 cell@24 owed@32 entries@40 bytes@48 earliest@56 newEntries@64 newGarbage@72 lastUsed@80 open@88 tally@136 cursors@160 size 640",
		reflect.TypeFor[openSegment]():    "at@0 end@8 earliest@16 size 24",
		reflect.TypeFor[policy.Tally]():   "Evicted@0 Passed@8 Spared@12 WindowHits@16 size 24",
		reflect.TypeFor[cursor]():         "segment@0 order@4 chain@8 at@16 look@24 end@32 passed@40 in@48 out@52 hashes@56 size 120",
		reflect.TypeFor[bucket]():         "slots@0 latch@56 size 64",
	} {
		var got strings.Builder
		for i := range stored.NumField() {
			if f := stored.Field(i); f.Name != "_" {
				fmt.Fprintf(&got, "%s@%d ", f.Name, f.Offset)
			}
		}
		if fmt.Fprint(&got, "size ", stored.Size()); got.String() != want {
			t.Errorf("%v has the layout %q", stored, &got)
		}
	}
	numbers := fmt.Sprint(
		[]kind{free, opened, closed, loose, queued, chunk}, []policy.Queue{policy.Window, policy.Main},
		[]int{engine.Hits, engine.Misses, engine.Sets, engine.Evictions, engine.IndexEvictions, engine.Expirations, engine.Loads, engine.LoadErrors},
		MaxMembers, len(leaseSet{}), Roster{CounterRows: 1}.counterWords())
	if want := "[0 1 2 3 4 5] [0 1] [0 1 2 3 4 5 6 7] 128 8 16"; numbers != want {
		t.Errorf("the stored constants are %s, want %s", numbers, want)
	}
}
