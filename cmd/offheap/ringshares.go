package main

import (
	"flag"
	"fmt"

	"github.com/offheap/offheap/ring"
)

// A sharesReport is the output of ring shares. The JSON names are permanent.
type sharesReport struct {
	Scheme      ring.Scheme `json:"scheme"`
	Points      int64       `json:"points"`
	Bytes       int64       `json:"bytes"`
	CV          float64     `json:"cv"`
	Fingerprint string      `json:"fingerprint"` // text, since JSON's numbers lose 64 bits
	Nodes       []nodeShare `json:"nodes"`
}

type nodeShare struct {
	Name      string  `json:"name"`
	Weight    int     `json:"weight"`
	Down      bool    `json:"down"`
	Share     float64 `json:"share"`
	FairShare float64 `json:"fair_share"`
}

func defineRingShares(flags *flag.FlagSet) action {
	f := defineRingFlags(flags)
	return func(c console, operands []string) error {
		if len(operands) != 1 {
			return usageError("give one file of nodes")
		}
		_, r, err := f.open(c, operands[0])
		if err != nil {
			return err
		}
		defer r.Close()

		stats := r.Stats()
		report := sharesReport{
			Scheme: f.options.Scheme, Points: stats.Points, Bytes: stats.Bytes,
			CV: r.CV(), Fingerprint: fmt.Sprintf("%016x", r.Fingerprint()), Nodes: nodeShares(r),
		}
		if f.json {
			return printJSON(c.out, report)
		}

		t := newTable(c.out)
		fmt.Fprintln(t, "node\tweight\tshare\tfair share\toff by")
		for _, n := range report.Nodes {
			if n.Down {
				fmt.Fprintf(t, "%s\t%d\tdown\t-\t-\n", n.Name, n.Weight)
			} else {
				fmt.Fprintf(t, "%s\t%d\t%s\t%s\t%+.2f%%\n", n.Name, n.Weight, percent(n.Share), percent(n.FairShare), 100*(n.Share/n.FairShare-1))
			}
		}
		fmt.Fprintf(t, "\n%v ring of %s points in %v; CV %s; fingerprint %s\n",
			report.Scheme, grouped(report.Points), byteSize(report.Bytes), percent(report.CV), report.Fingerprint)
		return t.Flush()
	}
}

// nodeShares returns a row for each name. One that several nodes have gets the
// weight of those that are up or, if none is, that of the first.
func nodeShares(r *ring.Ring[struct{}]) (all []nodeShare) {
	shares, rows, total := r.Shares(), make(map[string]int), 0.0
	for _, n := range r.Nodes() {
		row, repeated := rows[n.Name]
		switch {
		case !repeated:
			rows[n.Name] = len(all)
			all = append(all, nodeShare{Name: n.Name, Weight: n.Weight, Down: n.Down, Share: shares[n.Name]})
		case n.Down:
		case all[row].Down:
			all[row].Weight, all[row].Down = n.Weight, false
		default:
			all[row].Weight += n.Weight
		}
		if !n.Down {
			total += float64(n.Weight)
		}
	}
	for i, s := range all {
		if !s.Down {
			all[i].FairShare = float64(s.Weight) / total
		}
	}
	return all
}
