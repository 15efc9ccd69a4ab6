package ring

// Reshaped returns a ring like r whose entries have the given width, with extra
// more bits of directory than that width needs.
func Reshaped[T any](r *Ring[T], pointBits, extra int) (*Ring[T], error) {
	v := &r.view
	s := shapeOf(v.fleet.options.placement(), len(v.fleet.members), v.points)
	s.entryBytes, s.dirBits = int64(pointBits/8), s.nodeBits+32-pointBits+extra
	st, err := v.fleet.buildShape(v.nodes, s)
	if err != nil {
		return nil, err
	}
	return newRing[T](v.list, v.fleet, v.selection, st), nil
}

// GetAt is GetHash for all 64 bits of a position.
func GetAt[T any](r *Ring[T], position uint64) string {
	return (*Node[T])(r.view.getAt(position)).Name
}

// Points returns the number of points of each of r's nodes.
func Points[T any](r *Ring[T]) (points []int64) {
	for _, m := range r.view.members {
		points = append(points, m.points)
	}
	return points
}

var Avalanche = avalanche

// Scramble overwrites r's table, as releasing its pages may.
func Scramble[T any](r *Ring[T], word func() uint32) {
	t := &r.view.table
	for _, words := range [][]uint32{t.Directory, t.Entries, t.lows} {
		for i := range words {
			words[i] = word()
		}
	}
	for i := range t.narrow {
		t.narrow[i] = byte(word())
	}
}

const MaxGaugeStripes, GaugeBatch = maxGaugeStripes, gaugeBatch

// Restripe gives an unused Balancer's total another shape.
func Restripe[T any](b *Balancer[T], stripes, batch int) {
	b.balancer.total = newGauge(stripes, int64(batch))
}

// Published returns the one word of b's total that all processors write.
func Published[T any](b *Balancer[T]) int { return int(b.balancer.total.published.Load()) }

// AcquireOn is AcquireFunc on processor p, by name. The name is empty for a miss.
func AcquireOn[T any](b *Balancer[T], p int, key string, accept func(name string) bool) (string, Lease) {
	var admit filter
	if accept != nil {
		admit = func(v *view, node int) bool { return accept(nodeOf[T](v, node).Name) }
	}
	if v, node, lease := b.balancer.acquire(p, key, admit); node != none {
		return nodeOf[T](v, node).Name, lease
	}
	return "", Lease{}
}

type Gauge = gauge

// NewGauge returns a gauge of one stripe, with batches of two.
func NewGauge() *Gauge { return newGauge(1, 2) }

func (g *gauge) Begin() (end func()) { return g.begin(0).end }
func (g *gauge) Published() int      { return int(g.published.Load()) }
