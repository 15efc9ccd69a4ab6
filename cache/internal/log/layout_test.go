package log

import (
	"fmt"
	"testing"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/policy"
	"github.com/offheap/offheap/internal/testenv"
)

func TestStoredLayout(t *testing.T) {
	testenv.WantLayout[lane](t, "lock@0 bucket@8 rewritten@16 cell@24 reclaimDebt@32 entries@40 bytes@48 earliest@56 unreportedEntries@64 unreportedDead@72 lastUsed@80 tails@88 tally@136 cursors@160 spared@520 vainSamples@524 deadInVain@528 dice@536 victimBytes@544 spareCells@552 survey@616 source@1144 targets@1152 revocation@1200 leases@1232 leaseBytes@1240 leaseSerial@1248 size 1280")
	testenv.WantLayout[cursor](t, "segment@0 order@4 chain@8 at@16 look@24 end@32 passed@40 in@48 out@52 hashes@56 size 120")
	testenv.WantLayout[revocation](t, "hash@0 order@8 active@12 before@16 writer@24 size 32")
	testenv.WantLayout[survey](t, "active@0 passed@4 start@8 classes@16 size 528")
	testenv.WantLayout[policy.Tally](t, "Evicted@0 Passed@8 Spared@12 WindowHits@16 size 24")
	counters := []int{engine.Hits, engine.Misses, engine.Sets, engine.Evictions, engine.IndexEvictions, engine.Expirations, engine.Loads, engine.LoadErrors, engine.LoadsDropped}
	if got := fmt.Sprint(counters); got != "[0 1 2 3 4 5 6 7 8]" {
		t.Errorf("the counters are stored at %s", got)
	}
}
