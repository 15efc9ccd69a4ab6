package measure

import (
	"fmt"
	"strings"
)

// A Timing is a span that the latency cases time.
type Timing string

const (
	Get      Timing = "Get"
	Set      Timing = "Set"
	Response Timing = "Response" // from when a request was due until its last call returned
)

// A Percentile is from 0 to 100.
type Percentile float64

// Longest is the maximum.
const Longest Percentile = 100

// Each Timing is reported at each Percentile.
var (
	Timings     = []Timing{Response, Set, Get}
	Percentiles = []Percentile{50, 99, 99.9, 99.99, Longest}
)

func (p Percentile) String() string {
	if p == Longest {
		return "max"
	}
	return fmt.Sprintf("p%g", float64(p))
}

// At returns the metric of t at p, which is in microseconds.
func (t Timing) At(p Percentile) Metric {
	return Metric(fmt.Sprintf("%s_%v_us", strings.ToLower(string(t)), p))
}

// Metrics returns t at each of the Percentiles.
func (t Timing) Metrics() []Metric {
	var all []Metric
	for _, p := range Percentiles {
		all = append(all, t.At(p))
	}
	return all
}
