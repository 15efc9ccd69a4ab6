package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"slices"

	"github.com/offheap/offheap/cmd/offheap/internal/nodefile"
	"github.com/offheap/offheap/ring"
)

// A diffReport is the output of ring diff. The JSON names are permanent.
type diffReport struct {
	Scheme     ring.Scheme  `json:"scheme"`
	Moved      float64      `json:"moved"`
	LeastMoved float64      `json:"least_moved"`
	Nodes      []nodeChange `json:"nodes"`

	// MovedByAlias takes a node for the same if its alias is. It is nil if no
	// node has one.
	MovedByAlias *float64 `json:"moved_by_alias,omitempty"`
}

type nodeChange struct {
	Name     string  `json:"name"`
	OldShare float64 `json:"old_share"`
	NewShare float64 `json:"new_share"`
}

func defineRingDiff(flags *flag.FlagSet) action {
	f := defineRingFlags(flags)
	var newSizes ring.Options
	for _, size := range sizeFlags {
		flags.Var((*count)(size.field(&newSizes)), "new-"+size.name, "give the new ring `N` as its -"+size.name)
	}
	return func(c console, operands []string) error {
		resized := slices.ContainsFunc(sizeFlags, func(size sizeFlag) bool { return *size.field(&newSizes) > 0 })
		if len(operands) != 2 && (len(operands) != 1 || !resized) {
			return usageError("give two files of nodes, or one and a flag such as -new-points")
		}
		files, err := f.read(c, operands...)
		if err != nil {
			return err
		}
		oldFile, newFile := files[0], files[len(files)-1]
		if !newFile.anyUp() {
			return newFile.allDown()
		}
		if oldFile.balance.Conflicts(newFile.balance) {
			return errors.New(`the two backends differ in "balance", and so hash different parts of a request: any key may move`)
		}
		oldOptions, newOptions := f.options, f.options
		for _, size := range sizeFlags {
			*size.field(&newOptions) = cmp.Or(*size.field(&newSizes), *size.field(&oldOptions))
		}
		report, err := compare(oldFile, newFile, oldOptions, newOptions)
		if err != nil {
			return err
		}
		for _, file := range files {
			file.noteRepeat(c)
		}
		if oldFile.hasAliases() || newFile.hasAliases() {
			if byAlias, err := compare(oldFile.namedByAlias(), newFile.namedByAlias(), oldOptions, newOptions); err != nil {
				c.note("there is no figure by alias: %v", err)
			} else {
				report.MovedByAlias = &byAlias.Moved
			}
		}
		if f.json {
			return printJSON(c.out, report)
		}

		t := newTable(c.out)
		fmt.Fprintln(t, "node\told share\tnew share")
		for _, n := range report.Nodes {
			fmt.Fprintf(t, "%s\t%s\t%s\n", n.Name, percent(n.OldShare), percent(n.NewShare))
		}
		how := ""
		if report.MovedByAlias != nil {
			how = " by address"
		}
		fmt.Fprintf(t, "\n%s of keys move%s; the change in shares alone needs %s\n", percent(report.Moved), how, percent(report.LeastMoved))
		if report.MovedByAlias != nil {
			fmt.Fprintf(t, "%s of keys move by alias, if each server takes its data to its new address\n", percent(*report.MovedByAlias))
		}
		return t.Flush()
	}
}

// compare builds two rings, and reports on the keys whose node changes its name.
func compare(oldFile, newFile ringFile, oldOptions, newOptions ring.Options) (report diffReport, err error) {
	from, err := oldFile.build(oldOptions)
	if err != nil {
		return report, err
	}
	defer from.Close()
	to, err := newFile.build(newOptions)
	if err != nil {
		return report, err
	}
	defer to.Close()

	report.Scheme = newOptions.Scheme
	oldShares, newShares := from.Shares(), to.Shares()
	listed := make(map[string]bool)
	for _, n := range slices.Concat(oldFile.nodes, newFile.nodes) {
		if !listed[n.Name] {
			listed[n.Name] = true
			report.Nodes = append(report.Nodes, nodeChange{n.Name, oldShares[n.Name], newShares[n.Name]})
			report.LeastMoved += max(0, newShares[n.Name]-oldShares[n.Name])
		}
	}
	report.Moved, err = ring.Moved(from, to)
	return report, err
}

func (f ringFile) hasAliases() bool {
	return slices.ContainsFunc(f.nodes, func(n nodefile.Node) bool { return n.Alias != "" })
}

// namedByAlias returns f with each alias as its node's name. That moves no point,
// since a scheme hashes the alias where there is one.
func (f ringFile) namedByAlias() ringFile {
	f.nodes = slices.Clone(f.nodes)
	for i, n := range f.nodes {
		f.nodes[i].Name = cmp.Or(n.Alias, n.Name)
	}
	return f
}
