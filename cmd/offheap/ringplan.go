package main

import (
	"errors"
	"flag"
	"fmt"
	"strconv"
	"strings"

	"github.com/offheap/offheap/ring"
)

// maxPlanNodes bounds the slice of weights that -nodes makes.
const maxPlanNodes = 1 << 24

// A planReport is the output of ring plan. The JSON names are permanent.
type planReport struct {
	Scheme          ring.Scheme `json:"scheme"`
	Nodes           int         `json:"nodes"`
	PointsPerWeight int         `json:"points_per_weight"`
	Points          int64       `json:"points"`
	PointBits       int         `json:"point_bits"`
	Bytes           int64       `json:"bytes"`
	BuildBytes      int64       `json:"build_bytes"`
	CV              float64     `json:"cv"`
	IdealCV         float64     `json:"ideal_cv"`
}

func defineRingPlan(flags *flag.FlagSet) action {
	f := defineRingFlags(flags)
	var nodes count
	var target float64
	flags.Var(&nodes, "nodes", "plan for `N` equal nodes, in place of a file")
	flags.Func("cv", "find the fewest points whose coefficient of variation is at most this `target`, such as 1% or 0.01",
		func(s string) (err error) { target, err = parseFraction(s); return err })
	return func(c console, operands []string) error {
		switch {
		case len(operands) > 1 || (len(operands) == 1) == (nodes > 0):
			return usageError("give one file of nodes, or -nodes")
		case target > 0 && given(flags, "points"):
			return usageError("give -points or -cv, not both")
		case nodes > maxPlanNodes:
			return usageError(fmt.Sprintf("-nodes is over the limit of %d", maxPlanNodes))
		}
		files, err := f.read(c, operands...)
		if err != nil {
			return err
		}
		var file ringFile
		if len(files) == 1 {
			file = files[0]
			if err := file.check(f.options); err != nil {
				return err
			}
		}
		weights := make([]int, nodes) // all 0, which is all equal
		for _, n := range file.nodes {
			weights = append(weights, n.Weight)
		}

		var e ring.Estimate
		if target > 0 {
			e, err = ring.PlanFor(target, weights, f.options)
		} else {
			e, err = ring.Plan(weights, f.options)
		}
		if err != nil {
			return file.locate(err)
		}
		if f.json {
			return printJSON(c.out, planReport{
				Scheme: f.options.Scheme, Nodes: len(weights), PointsPerWeight: e.PointsPerWeight, Points: e.Points,
				PointBits: e.PointBits, Bytes: e.Bytes, BuildBytes: e.BuildBytes, CV: e.CV, IdealCV: e.IdealCV,
			})
		}
		t := newTable(c.out)
		fmt.Fprintf(t, "scheme\t%v\nnodes\t%s\n", f.options.Scheme, grouped(int64(len(weights))))
		if e.PointsPerWeight > 0 {
			fmt.Fprintf(t, "points per weight\t%s\n", grouped(int64(e.PointsPerWeight)))
		}
		fmt.Fprintf(t, "points\t%s, of %d bits\n", grouped(e.Points), e.PointBits)
		fmt.Fprintf(t, "memory\t%v, and %v while building\n", byteSize(e.Bytes), byteSize(e.BuildBytes))
		fmt.Fprintf(t, "expected CV\t%s", percent(e.CV))
		if e.PointBits <= 32 {
			fmt.Fprintf(t, ", or %s without 32-bit collisions", percent(e.IdealCV))
		}
		fmt.Fprintln(t)
		return t.Flush()
	}
}

// parseFraction reads 1% or 0.01. A bare 1 is refused: it was probably meant as 1%.
func parseFraction(s string) (float64, error) {
	number, isPercent := strings.CutSuffix(s, "%")
	v, err := strconv.ParseFloat(number, 64)
	if isPercent {
		v /= 100
	}
	if err != nil || !(0 < v && v < 1) {
		return 0, errors.New("want a percentage such as 1%, or a fraction such as 0.01, between 0 and 100%")
	}
	return v, nil
}
