package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/offheap/offheap/cmd/offheap/internal/replay"
)

const (
	barWidth = 30 // for a hit ratio of 1

	// enough is how near to the highest hit ratio a size must come to be advised.
	enough = 0.01
)

// printReplay prints the results of a replay, which are in order of size.
func printReplay(w io.Writer, name string, results []replay.Result) error {
	first, last := results[0], results[len(results)-1]
	t := newTable(w)
	fmt.Fprintf(t, "%s: %s requests", name, grouped(first.Requests))
	if first.Writes+first.Deletes > 0 {
		fmt.Fprintf(t, " (the reads, beside %s writes and %s deletes)", grouped(first.Writes), grouped(first.Deletes))
	}
	if first.Capacity == last.Capacity {
		printPolicies(t, results)
	} else {
		printCurve(t, results)
	}
	return t.Flush()
}

// printPolicies compares the policies at one size, with what each of them costs.
func printPolicies(t table, results []replay.Result) {
	first := results[0]
	fmt.Fprintf(t, " to %d x %s of %s", first.Nodes, kindOf(first.Capacity), describeCapacity(first.Capacity))
	fmt.Fprintf(t, "\n\npolicy\t%s\trequests/s\tmapped\ton heap\tGC cycles\n", ratioHeadings(first))
	for _, r := range results {
		fmt.Fprintf(t, "%v\t%s\t%s\t%v\t%v\t%d\n", r.Policy, ratioCells(r),
			grouped(int64(r.RequestsPerSecond)), byteSize(r.OffHeapBytes), byteSize(r.HeapBytes), r.GCCycles)
	}
	fmt.Fprintln(t)
	printLimit(t, first)
	printMeanEntry(t, first)
	fmt.Fprintf(t, "balance: CV %.1f%%; the busiest node had %.2f times the mean\n", 100*first.LoadCV, first.PeakLoad)
	if first.Bytes == 0 {
		fmt.Fprintln(t, "mapped: address space off the heap; over half of a Table's is never touched, and takes no RAM")
	}
	printLosses(t, results)
	fmt.Fprintf(t, "CPU kernels: %s\n", first.Kernels)
}

// printCurve draws hit ratio against size for each policy, and advises one of each.
func printCurve(t table, results []replay.Result) {
	first := results[0]
	fmt.Fprintf(t, " to %d x %s\n\n", first.Nodes, kindOf(first.Capacity))
	size := "size"
	if first.Nodes > 1 {
		size = "size of each"
	}
	fmt.Fprintf(t, "%s\tpolicy\t%s\t0%%%*s\n", size, ratioHeadings(first), barWidth-len("0%"), "100%")
	for i, r := range results {
		size := describeCapacity(r.Capacity)
		if i > 0 && r.Capacity == results[i-1].Capacity {
			size = ""
		}
		fmt.Fprintf(t, "%s\t%v\t%s\t%s\n", size, r.Policy, ratioCells(r), bar(r.HitRatio))
	}
	fmt.Fprintln(t)
	printLimit(t, first)

	highest := slices.MaxFunc(results, byHitRatio).HitRatio
	smallest := results[slices.IndexFunc(results, func(r replay.Result) bool { return r.HitRatio >= highest-enough })]
	rivals := slices.DeleteFunc(slices.Clone(results), func(r replay.Result) bool { return r.Capacity != smallest.Capacity })
	slices.Reverse(rivals) // so that a tie goes to the library's default
	choice := slices.MaxFunc(rivals, byHitRatio)
	fmt.Fprintf(t, "smallest size within a point of the highest hit ratio: %s, under %v\n", describeCapacity(choice.Capacity), choice.Policy)
	printMeanEntry(t, choice)
	printLosses(t, []replay.Result{choice})
}

func byHitRatio(a, b replay.Result) int { return cmp.Compare(a.HitRatio, b.HitRatio) }

func bar(ratio float64) string {
	filled := int(math.Round(ratio * barWidth))
	return strings.Repeat("█", filled) + strings.Repeat("·", barWidth-filled)
}

func ratioHeadings(r replay.Result) string {
	if r.ByteHitRatio == nil {
		return "hit ratio"
	}
	return "hit ratio\tby bytes"
}

func ratioCells(r replay.Result) string {
	if r.ByteHitRatio == nil {
		return fmt.Sprintf("%.2f%%", 100*r.HitRatio)
	}
	return fmt.Sprintf("%.2f%%\t%.2f%%", 100*r.HitRatio, 100**r.ByteHitRatio)
}

func printLimit(t table, r replay.Result) {
	about := ""
	if r.Estimated {
		about = "about "
	}
	fmt.Fprintf(t, "no cache can beat %s%.2f%%", about, 100*r.BestHitRatio)
	if r.BestByteHitRatio != nil {
		fmt.Fprintf(t, ", or %.2f%% by bytes", 100**r.BestByteHitRatio)
	}
	fmt.Fprintf(t, ": the first request for each of %s%s keys cannot hit\n", about, grouped(r.DistinctKeys))
}

func printMeanEntry(t table, r replay.Result) {
	if r.ByteHitRatio != nil {
		fmt.Fprintf(t, "mean entry: %v of key and value\n", byteSize(r.MeanEntryBytes))
	}
}

// printLosses explains the misses that are not the policy's doing, at one size.
func printLosses(t table, results []replay.Result) {
	for _, r := range results {
		if r.IndexEvictions > 0 {
			fmt.Fprintf(t, "index evictions: %s under %v\n", grouped(r.IndexEvictions), r.Policy)
		}
	}
	if n := results[0].TooLarge; n > 0 {
		fmt.Fprintf(t, "too large to store: %s requests, counted as misses\n", grouped(n))
	}
}

func kindOf(c replay.Capacity) string {
	if c.Bytes > 0 {
		return "Cache"
	}
	return "Table"
}

func describeCapacity(c replay.Capacity) string {
	if c.Bytes > 0 {
		return byteSize(c.Bytes).String()
	}
	return grouped(int64(c.Entries)) + " entries"
}
