package ring_test

import (
	"fmt"
	"log"
	"math"
	"testing"

	"github.com/offheap/offheap/ring"
)

// A Locality and its Endpoints are as xDS gives them. Every weight is at least 1:
// an endpoint without one has 1, and a locality without one is left out.
type Locality struct {
	Weight    uint64
	Endpoints []Endpoint
}

type Endpoint struct {
	Address string
	Weight  uint64
	Healthy bool // its status is HEALTHY or UNKNOWN
}

// xdsNodes returns the nodes of the localities of one priority, with the weights
// of gRFC A113: fractions in 31 bits, each rounded down.
func xdsNodes(localities []Locality) (nodes []ring.Node[Server]) {
	var allLocalities uint64
	for _, l := range localities {
		allLocalities += l.Weight
	}
	for _, l := range localities {
		var allEndpoints uint64 // the unhealthy ones too
		for _, e := range l.Endpoints {
			allEndpoints += e.Weight
		}
		for _, e := range l.Endpoints {
			if e.Healthy {
				weight := (l.Weight << 31 / allLocalities) * (e.Weight << 31 / allEndpoints) >> 31
				// Only a lone endpoint reaches 1<<31, which a 32-bit int lacks.
				nodes = append(nodes, ring.Node[Server]{Name: e.Address, Weight: int(min(max(weight, 1), math.MaxInt32))})
			}
		}
	}
	return nodes
}

var localities = []Locality{
	{Weight: 3, Endpoints: []Endpoint{{"127.0.0.1:50051", 1, true}, {"127.0.0.1:50052", 2, true}}},
	{Weight: 2, Endpoints: []Endpoint{{"127.0.0.1:50053", 10, true}, {"127.0.0.1:50054", 30, false}, {"127.0.0.1:50055", 30, true}}},
}

// A gRPC client under xDS scales each endpoint's weight by its locality's, and
// leaves the unhealthy endpoints off the ring.
func Example_xds() {
	r, err := ring.New(xdsNodes(localities), ring.Options{Scheme: ring.GRPC})
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close()
	for _, n := range r.Nodes() {
		fmt.Println(n.Name, n.Weight)
	}
	// Output:
	// 127.0.0.1:50051 429496728
	// 127.0.0.1:50052 858993458
	// 127.0.0.1:50053 122713351
	// 127.0.0.1:50055 368140053
}

// The answers are those of gRPC-Go 1.85.0, to which an xDS server gave these
// localities: for each of key/0, key/1, ..., the last digit of the port that it called.
func TestXDSExampleAgreesWithGRPC(t *testing.T) {
	const answers = "" +
		"2125222212221212255531212222252215113222332521225525115222111212512151222251212222555115151222222211" +
		"2125551213321122212555223123123222122233252251212235225555115512515112233151122521212252222522512111" +
		"5511235211212322221132112215231525212152122521122155122222112251212222322221221122152252111122321225" +
		"2352115222222232215212215551225131113222125152522122213125155521222131235212251212322515222532212252" +
		"2322232525552322355522212555322152525121122522252122222232222112225222212521225133521212112122221222"
	r := must(ring.New(xdsNodes(localities), ring.Options{Scheme: ring.GRPC}))
	defer r.Close()
	for i, key := range keys(len(answers)) {
		if n, _ := r.Get(key); n.Name != "127.0.0.1:5005"+answers[i:i+1] {
			t.Errorf("%s: %s, want the port that ends in %c", key, n.Name, answers[i])
		}
	}
}
