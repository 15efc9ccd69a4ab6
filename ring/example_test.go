package ring_test

import (
	"fmt"
	"log"

	"github.com/offheap/offheap/ring"
)

type Server struct{ GPU bool }

var servers = []ring.Node[Server]{
	{Name: "10.0.0.1:80", Weight: 1, Value: Server{GPU: true}},
	{Name: "10.0.0.2:80", Weight: 2},
	{Name: "10.0.0.3:80", Weight: 1, Value: Server{GPU: true}},
}

func ExampleRing() {
	r, err := ring.New([]ring.Node[Server]{
		{Name: "10.0.0.1:80", Weight: 1, Value: Server{GPU: true}},
		{Name: "10.0.0.2:80", Weight: 2},
		{Name: "10.0.0.3:80", Weight: 1, Value: Server{GPU: true}},
	}, ring.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close()

	if owner, ok := r.Get("user:1234"); ok {
		fmt.Println("owner:", owner.Name)
	}
	for n := range r.Walk("user:1234") {
		fmt.Println("try:", n.Name)
	}
	// Output:
	// owner: 10.0.0.2:80
	// try: 10.0.0.2:80
	// try: 10.0.0.1:80
	// try: 10.0.0.3:80
}

func ExampleLive() {
	large, err := ring.New(servers, ring.Options{PointsPerWeight: 10000})
	if err != nil {
		log.Fatal(err)
	}
	small, err := ring.New(servers, ring.Options{PointsPerWeight: 1000})
	if err != nil {
		log.Fatal(err)
	}

	live := ring.NewLive(large)
	defer live.Close()
	gpu, err := live.Subset(func(n ring.Node[Server]) bool { return n.Value.GPU })
	if err != nil {
		log.Fatal(err)
	}

	if err := live.Migrate(small); err != nil {
		log.Fatal(err)
	}
	for _, fraction := range []float64{0.01, 0.5, 1} {
		if err := live.SetFraction(fraction); err != nil {
			log.Fatal(err)
		}
		owner, _ := gpu.Get("video:7")
		_, moved := gpu.Previous("video:7")
		fmt.Println(fraction, owner.Name, moved)
	}
	live.Commit() // frees the large ring
	// Output:
	// 0.01 10.0.0.3:80 false
	// 0.5 10.0.0.3:80 false
	// 1 10.0.0.1:80 true
}

func ExampleBalancer() {
	r, err := ring.New(servers, ring.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close()

	b, err := r.Balancer(1.25)
	if err != nil {
		log.Fatal(err)
	}
	for range 3 {
		if n, lease, ok := b.Acquire("hot key"); ok {
			defer lease.Release() // when the request is done
			fmt.Println(n.Name, b.Load(n.Name))
		}
	}
	// Output:
	// 10.0.0.1:80 1
	// 10.0.0.2:80 1
	// 10.0.0.2:80 2
}

func ExampleBalancer_AcquireFunc() {
	r, err := ring.New(servers, ring.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close()
	b, err := r.Balancer(1.25)
	if err != nil {
		log.Fatal(err)
	}
	b.SetFloor(8)
	send := func(address string) bool {
		fmt.Println("sending to", address)
		return address != "10.0.0.2:80"
	}

	tried := map[string]bool{}
	for done := false; !done; {
		n, lease, ok := b.AcquireFunc("user:1234", func(n ring.Node[Server]) bool { return !tried[n.Name] })
		if !ok {
			log.Fatal("every node has failed")
		}
		tried[n.Name] = true
		done = send(n.Name)
		lease.Release()
	}
	// Output:
	// sending to 10.0.0.2:80
	// sending to 10.0.0.1:80
}

func ExamplePlanFor() {
	e, err := ring.PlanFor(0.01, make([]int, 100), ring.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d points a node, %d bytes\n", e.PointsPerWeight, e.Bytes)
	// Output:
	// 9900 points a node, 3101140 bytes
}
