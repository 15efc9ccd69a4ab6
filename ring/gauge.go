package ring

import (
	"math/bits"
	"runtime"
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/stripe"
)

const (
	// maxGaugeStripes keeps the cost of a sum from growing with the machine.
	maxGaugeStripes = 16
	// gaugeBatch is how many requests a stripe publishes or withdraws at once. A
	// larger batch is written less often, but leaves a looser bound.
	gaugeBatch = 16
)

// A gauge counts the requests in flight, without a word that all of them write.
// Their total is begun - ended, two counts that only grow and are spread over
// stripes. No reader sees all the stripes at one instant, but it can bound the
// total at any instant between two sums:
//
//	begun, then ended    their difference is at most the total
//	ended, then begun    their difference is at least the total
//
// The two agree if no request began or ended meanwhile.
//
// A third bound costs one load: published is never above the total. Each request
// adds one to its stripe's spare and takes one away, and whole batches move
// between spare and published. A batch leaves the one before it enters the other,
// so none is counted twice. A spare is below zero only by requests that have yet
// to count as ended.
type gauge struct {
	published atomics.Int64
	batch     int64
	stripes   []gaugeStripe // a power of two of them
}

// A gaugeStripe counts the requests that began on a few processors.
type gaugeStripe struct {
	begun, ended atomics.Int64
	spare        atomics.Int64
	gauge        *gauge
	_            [stripe.Bytes - 24 - bits.UintSize/8]byte
}

// gaugeStripes returns the number of stripes that suits this process.
func gaugeStripes() int {
	if atomics.Explored {
		return stripe.Count()
	}
	return min(maxGaugeStripes, 1<<bits.Len(uint(runtime.GOMAXPROCS(0)-1)))
}

// processor returns the number of the caller's processor. It is only a hint, since
// the caller may move at once.
func processor() int {
	p := stripe.Pin()
	stripe.Unpin()
	return p
}

func newGauge(stripes int, batch int64) *gauge {
	g := &gauge{batch: batch, stripes: make([]gaugeStripe, stripes)}
	for i := range g.stripes {
		g.stripes[i].gauge = g
	}
	return g
}

// begin counts a request on processor p, and returns the stripe on which to end
// it. It is wait-free: if its CAS fails, a later request publishes the batch.
func (g *gauge) begin(p int) *gaugeStripe {
	s := &g.stripes[p&(len(g.stripes)-1)]
	s.begun.Add(1)
	// One batch stays behind, or a steady load would move it to and fro.
	if spare := s.spare.Add(1); spare >= 2*g.batch {
		if s.spare.CompareAndSwap(spare, spare-g.batch) { //guard:gauge-publish
			g.published.Add(g.batch)
		}
	}
	return s
}

// end counts the end of a request. It is wait-free.
func (s *gaugeStripe) end() {
	if s.spare.Add(-1) < 0 { //guard:gauge-overdrawn
		s.gauge.published.Add(-s.gauge.batch) //guard:gauge-withdraw
		s.spare.Add(s.gauge.batch)
	}
	s.ended.Add(1)
}

func (g *gauge) sumBegun() (sum int64) {
	stripes := g.stripes
	for i := range stripes {
		sum += stripes[i].begun.Load()
	}
	return sum
}

func (g *gauge) sumEnded() (sum int64) {
	stripes := g.stripes
	for i := range stripes {
		sum += stripes[i].ended.Load()
	}
	return sum
}
