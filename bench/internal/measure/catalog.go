package measure

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"github.com/offheap/offheap/bench/internal/contender"
)

// model is what every product has, apart from its ID.
var model = contender.Product{
	Name: "Stainless steel kettle, 1.7 l", Seller: "Acme Homeware Ltd",
	Tags: []string{"kitchen", "electric", "sale"}, Sizes: []int32{10, 15, 17, 20},
	Created: time.Unix(1_700_000_000, 0).UTC(), Updated: time.Unix(1_750_000_000, 0).UTC(), InStock: true,
}

// newProduct is a contender.Source. As in a decoded row, each string and slice is its own allocation.
func newProduct(key contender.ProductKey) contender.Product {
	p := model
	p.ID, p.Name, p.Seller = key.ID, strings.Clone(p.Name), strings.Clone(p.Seller)
	p.Tags, p.Sizes = make([]string, len(p.Tags)), append([]int32(nil), p.Sizes...)
	for i, tag := range model.Tags {
		p.Tags[i] = strings.Clone(tag)
	}
	return p
}

// rightProduct reads all that p refers to, as its user would. It calls nothing in the runtime,
// whose instructions would be counted.
func rightProduct(p *contender.Product, key contender.ProductKey) bool {
	same := func(a, b string) bool { return len(a) == len(b) && a[len(a)-1] == b[len(b)-1] }
	right := p.ID == key.ID && same(p.Name, model.Name) && same(p.Seller, model.Seller) && p.InStock &&
		p.Created.Unix() == model.Created.Unix() && p.Updated.Unix() == model.Updated.Unix() &&
		len(p.Tags) == len(model.Tags) && len(p.Sizes) == len(model.Sizes) && p.Sizes[0] == model.Sizes[0]
	for i := 0; right && i < len(p.Tags); i++ {
		right = same(p.Tags[i], model.Tags[i])
	}
	return right
}

// A catalogDriver allocates nothing, since its products share the model's strings and slices.
type catalogDriver struct {
	_ pad
	tally
	catalog contender.Catalog
	keys    [blockSize]contender.ProductKey
	product contender.Product
	_       pad
}

func (d *catalogDriver) load(b block) {
	for i, id := range b.ids {
		d.keys[i] = contender.NewProductKey(id)
	}
}

func (d *catalogDriver) stamp()              { d.product = model }
func (d *catalogDriver) getBatch(lo, hi int) { d.get(lo, hi) }

func (d *catalogDriver) get(lo, hi int) {
	for _, key := range d.keys[lo:hi] {
		p, ok := d.catalog.Get(key)
		if d.gets++; ok {
			if d.hits++; !rightProduct(&p, key) {
				d.wrong++
			}
		}
	}
}

func (d *catalogDriver) set(lo, hi int) {
	for _, key := range d.keys[lo:hi] {
		d.product.ID = key.ID
		d.catalog.Set(key, d.product)
	}
}

// A handler is one goroutine of a service that has a Catalog. It counts every read as a hit.
type handler struct {
	_ pad
	tally
	catalog  contender.Catalog
	requests int
	junk     []byte
	_        pad
}

// requestsPerWrite is how many of a service's requests there are for each that changes a product.
const requestsPerWrite = 20

func (h *handler) serve(id uint32) {
	key := contender.NewProductKey(id)
	h.junk = make([]byte, garbageBytes)
	if h.requests++; h.requests%requestsPerWrite == 0 {
		h.catalog.Set(key, newProduct(key))
		return
	}
	p, err := h.catalog.GetOrLoad(context.Background(), key)
	if h.gets, h.hits = h.gets+1, h.hits+1; err != nil || !rightProduct(&p, key) {
		h.wrong++
	}
}

// serveStructs fills a Catalog and serves Zipf requests, in a closed loop and then in an open
// one. Their number is fixed, so that every contender has the same garbage to collect, and
// grows with the size, so that a heap which holds the products is collected several times.
func serveStructs(s *session) error {
	var loads atomic.Int64
	s.keys, s.source = s.Size, func(key contender.ProductKey) contender.Product {
		loads.Add(1)
		return newProduct(key)
	}
	tapes := s.cut(s.zipfKeys()) // now, so that they are not counted as the cache's memory
	if err := s.open(s.serviceSpec()); err != nil {
		return err
	}
	s.repeat(s.Size, func(i int) {
		key := contender.NewProductKey(uint32(i))
		s.catalog.Set(key, newProduct(key))
	})
	live := make([]byte, serviceHeap)
	defer runtime.KeepAlive(live)
	var workers []worker
	for _, t := range tapes {
		h := &handler{catalog: s.catalog}
		workers = append(workers, worker{func() int {
			for _, id := range t.next(blockSize).ids {
				h.serve(id)
			}
			return blockSize
		}, h.take})
	}
	if _, err := race(workers, s.share(s.Size)); err != nil {
		return err
	}
	loads.Store(0)
	seconds, cycles := gcWork()
	o, err := s.profiled(workers, s.share(4*s.Size))
	secondsAfter, cyclesAfter := gcWork()
	o.hits -= int(loads.Load())
	s.recordRate(o)
	s.record(GCTime, 1000*(secondsAfter-seconds))
	s.record(GCCycles, float64(cyclesAfter-cycles))
	if s.baseRSS != 0 {
		s.record(RSS, float64(rss()-s.baseRSS)/mib)
	}
	return errors.Join(err, s.paceStructs(tapes[0]))
}

// paceStructs is client.pace for a handler, at half the rate since its requests do more.
func (s *session) paceStructs(t *tape) error {
	s.settle()
	var responses histogram
	h, start := &handler{catalog: s.catalog}, time.Now()
	for i := range s.Size {
		due := time.Duration(i) * 2 * time.Second / time.Duration(s.PerSecond)
		for time.Since(start) < due {
		}
		h.serve(t.next(1).ids[0])
		responses.add(time.Since(start) - due)
	}
	s.recordTimes(Response, &responses)
	return h.check()
}
