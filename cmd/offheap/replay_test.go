package main

import (
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/cmd/offheap/internal/replay"
	"github.com/offheap/offheap/internal/testenv"
)

func TestReplayEveryPolicyFromStandardInput(t *testing.T) {
	// More than one batch, of keys that differ only after a long prefix.
	const keys, rounds = 500, 40
	var trace strings.Builder
	for i := range keys * rounds {
		fmt.Fprintf(&trace, "/a/path/that/is/longer/than/any/fixed/key/%d %d\n", i%keys, i%97)
	}
	before := arena.Mapped()
	for _, size := range []string{"-entries 500", "-bytes 1MiB"} {
		results := invokeJSON[replay.Result](t, trace.String(), "replay - -nodes 3 "+size)
		if len(results) != 3 {
			t.Fatalf("%s: %d results", size, len(results))
		}
		for i, policy := range []cache.Policy{cache.FIFO, cache.Popular, cache.Adaptive} {
			r := results[i]
			if r.Policy != policy || r.Requests != keys*rounds || r.Hits != keys*(rounds-1) ||
				r.OffHeapBytes == 0 || r.PeakLoad <= 1 || r.PeakLoad > 1.5 || r.LoadCV <= 0 || r.Kernels == "" {
				t.Errorf("%s: %+v", size, r)
			}
		}
	}
	if after := arena.Mapped(); after > before {
		t.Errorf("%d bytes are still mapped", after-before)
	}
}

func TestReplayCountsWhatIsTooLarge(t *testing.T) {
	const trace = "huge 9223372036854775807\nlarge 1000000\nlarge 1000000\nempty 0\nempty 0\n"
	results := invokeJSON[replay.Result](t, trace, "replay -bytes 1MiB -policy FIFO -")
	if len(results) != 1 || results[0].TooLarge != 3 || results[0].Hits != 1 {
		t.Errorf("%+v", results)
	}
}

func TestProgressIsErased(t *testing.T) {
	var terminal strings.Builder
	run(console{strings.NewReader("a\nb\n"), io.Discard, &terminal, fstest.MapFS{}, false, true}, []string{"replay", "-"})
	if got := terminal.String(); !strings.HasPrefix(got, "\r2 requests\r ") || !strings.HasSuffix(got, " \r") {
		t.Errorf("the terminal got %q", got)
	}
}

func TestReplayGeneratedWorkload(t *testing.T) {
	if testing.Short() {
		t.Skip("a million requests")
	}
	stdout, stderr, status := invoke("", "replay -policy adaptive")
	if status != 0 || stderr != "" || !strings.Contains(stdout, "1,000,000 requests") || !strings.Contains(stdout, "\nadaptive  ") {
		t.Errorf("status %d, output %q, errors %q", status, stdout, stderr)
	}
}

func TestReplayWeb07(t *testing.T) {
	results := invokeJSON[replay.Result](t, "", "replay -nodes 1 -entries 1024 "+testenv.Shared(t, "traces/web07.txt.gz"))
	fifo, adaptive := results[0], results[2]
	if fifo.Requests != 76118 || fifo.DistinctKeys != 20484 || math.Abs(fifo.HitRatio-0.4788) > 0.003 || adaptive.HitRatio < 0.52 {
		t.Errorf("%+v", results)
	}
}

func TestReplaySetsEntryBytesOnlyIfTold(t *testing.T) {
	const trace, command = "huge 9223372036854775807\nkey 8\nkey 8\n", "replay - -nodes 1 -bytes 1MiB -policy fifo"
	for flag, want := range map[string]int{"": 0, " -entry-bytes 500": 500} {
		if r := invokeJSON[replay.Result](t, trace, command+flag)[0]; r.Hits != 1 || r.EntryBytes != want || r.MeanEntryBytes != 11 {
			t.Errorf("%q: %+v", flag, r)
		}
	}
	for _, sizes := range []string{"", " -bytes 1MiB,2MiB"} {
		if stdout, _, _ := invoke(trace, command+sizes); strings.Contains(stdout, "EntryBytes") || !strings.Contains(stdout, "mean entry: 11 B") {
			t.Errorf("output %q", stdout)
		}
	}
}

func TestReplayNotesATraceWithoutSizes(t *testing.T) {
	for trace, want := range map[string]bool{"a,100\nb,100\n": true, "a\nb 100\n": false} {
		if _, stderr, status := invoke(trace, "replay - -bytes 1MiB"); status != 0 || strings.Contains(stderr, "no line has a size") != want {
			t.Errorf("%q: status %d, errors %q", trace, status, stderr)
		}
	}
}

func TestReplayCallsAddressSpaceMapped(t *testing.T) {
	if stdout, _, _ := invoke("a\n", "replay -"); !strings.Contains(stdout, "mapped: address space") {
		t.Errorf("output %q", stdout)
	}
}

func TestMisreadColumnsKeepTheirResultAndGetANote(t *testing.T) {
	const trace = "1 a 100\n2 a 100\n3 a 100\n"
	stdout, stderr, status := invoke(trace, "replay - -policy fifo -json")
	if status != 0 || !strings.Contains(stdout, `"hits":0,`) || !strings.Contains(stderr, `2 "a" (1), 3 "100" (1)`) {
		t.Errorf("status %d, output %q, errors %q", status, stdout, stderr)
	}
	if r := invokeJSON[replay.Result](t, trace, "replay - -key 2 -size 3")[0]; r.Hits != 2 {
		t.Errorf("with those flags: %+v", r)
	}
}

func TestReplayColumns(t *testing.T) {
	const command = "replay testdata/requests.csv -key key -size size -time time -ttl ttl -op op "
	for _, size := range []string{"-entries 10", "-bytes 1MiB"} {
		for _, r := range invokeJSON[replay.Result](t, "", command+size) {
			if r.Requests != 5 || r.Hits != 2 || r.Writes != 1 || r.Deletes != 1 || r.BestHitRatio != 0.8 ||
				*r.ByteHitRatio != 500./1300 || r.MeanEntryBytes != 256 {
				t.Errorf("%s: %+v", size, r)
			}
		}
	}
}

func TestAListOfSizesIsEachOfThem(t *testing.T) {
	const command = "replay -format access-log testdata/access.log.gz -nodes 1 -policy fifo -entries "
	list := invokeJSON[replay.Result](t, "", command+"100,10,100")
	if len(list) != 2 || list[0].Hits >= list[1].Hits {
		t.Fatalf("%+v", list)
	}
	for _, r := range list {
		if alone := invokeJSON[replay.Result](t, "", fmt.Sprint(command, r.Entries))[0]; alone.Hits != r.Hits {
			t.Errorf("%d entries: %d hits in a list, and %d alone", r.Entries, r.Hits, alone.Hits)
		}
	}
}

func TestSweepEndsWhereEverythingFits(t *testing.T) {
	log, err := os.ReadFile("testdata/access.log.gz")
	if err != nil {
		t.Fatal(err)
	}
	var keys strings.Builder
	for i := range 3000 {
		fmt.Fprintln(&keys, i%1000)
	}
	for args, stdin := range map[string]string{
		"-format access-log testdata/access.log.gz -nodes 1": "", "-format access-log - -nodes 2": string(log), "-": keys.String(),
	} {
		results := invokeJSON[replay.Result](t, stdin, "replay -sweep "+args)
		first, last := results[0], results[len(results)-1]
		if len(results) < 3*5 || last.HitRatio != last.BestHitRatio || first.HitRatio > last.HitRatio/2 ||
			last.Hits != last.Requests-last.DistinctKeys || (last.Bytes > 0) != (args != "-") {
			t.Errorf("%s: %d results from %+v to %+v", args, len(results), first, last)
		}
	}
}

func TestCurveAdvisesTheSmallestSizeThatWillDo(t *testing.T) {
	stdout, _, _ := invoke(strings.Repeat("a 10\nb 10\nc 10\n", 10), "replay - -nodes 1 -entries 1,8,64")
	for _, want := range []string{"90.00%    " + bar(0.9), "no cache can beat 90.00%", ": 8 entries, under adaptive"} {
		if !strings.Contains(stdout, want) {
			t.Errorf("no %q in:\n%s", want, stdout)
		}
	}
}

func TestTooLittleMemoryIsSaidFirst(t *testing.T) {
	file := func(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text)} }
	for _, machine := range []fstest.MapFS{
		{"proc/meminfo": file("MemFree: 1 kB\nMemAvailable:   2048 kB\n")},
		{"proc/self/limits": file("Max address space  3145728  unlimited  bytes\n"), "proc/self/status": file("VmSize:\t1024 kB\n")},
		{"proc/self/cgroup": file("0::/a/b\n"), "sys/fs/cgroup/a/b/memory.max": file("max\n"), "sys/fs/cgroup/a/memory.max": file("2097152\n")},
		{"proc/self/cgroup": file("4:memory:/elsewhere\n"), "sys/fs/cgroup/memory/memory.limit_in_bytes": file("2097152\n")},
	} {
		for args, want := range map[string]string{
			"-bytes 256KiB":    "",
			"-bytes 1MiB,2MiB": "they take 9.0 MiB, and 2.0 MiB is free",
			"-sweep":           "the sweep stops at 256.0 KiB",
		} {
			_, stderr, status := invokeOn(machine, "a 500000\n", "replay - -nodes 1 "+args)
			if status != 0 || !strings.Contains(stderr, want) || want == "" && stderr != "" {
				t.Errorf("%s: status %d, errors %q; want %q", args, status, stderr, want)
			}
		}
	}
}
