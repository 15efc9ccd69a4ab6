package cache_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync/atomic"
	"time"

	"github.com/offheap/offheap/cache"
)

// Stale-while-revalidate: a value is fresh for a minute, and for five more it is
// served at once while a new one loads.
func ExampleCache_GetOrLoad_staleWhileRevalidate() {
	const fresh, stale = time.Minute, 5 * time.Minute
	var now atomic.Int64 // a clock of the example's own, so that it need not wait
	replaced := make(chan bool)
	c, err := cache.New(cache.Options{
		MaxBytes:     1 << 20,
		RefreshAhead: stale,
		LoadTimeout:  10 * time.Second,
		Clock:        func() time.Duration { return time.Duration(now.Load()) },
		OnRemove:     func(string, []byte, cache.Cause) { replaced <- true },
	})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	var edition atomic.Int64
	show := func() {
		page, err := c.GetOrLoad(context.Background(), nil, "front page", func(context.Context, string) ([]byte, time.Duration, error) {
			return fmt.Appendf(nil, "edition %d", edition.Add(1)), fresh + stale, nil
		})
		fmt.Println(string(page), err)
	}
	show()
	now.Add(int64(2 * time.Minute))
	show() // the stale value, which starts a reload
	<-replaced
	show()
	// Output:
	// edition 1 <nil>
	// edition 1 <nil>
	// edition 2 <nil>
}

// Stale-if-error: reloads begin after a minute, and while they fail the old value
// is served for up to an hour more.
func ExampleCache_GetOrLoad_staleIfError() {
	const fresh, stale = time.Minute, time.Hour
	var now atomic.Int64 // a clock of the example's own, so that it need not wait
	c, err := cache.New(cache.Options{
		MaxBytes:     1 << 20,
		RefreshAhead: stale,
		Clock:        func() time.Duration { return time.Duration(now.Load()) },
	})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	fetchRate := func(context.Context, string) ([]byte, time.Duration, error) {
		if now.Load() > 0 {
			return nil, 0, errors.New("the bank is down")
		}
		return []byte("1.08"), fresh + stale, nil
	}
	for _, at := range []time.Duration{0, 30 * time.Minute, 2 * time.Hour} {
		now.Store(int64(at))
		rate, err := c.GetOrLoad(context.Background(), nil, "EUR/USD", fetchRate)
		fmt.Printf("%v: %q, %v\n", at, rate, err)
	}
	// Output:
	// 0s: "1.08", <nil>
	// 30m0s: "1.08", <nil>
	// 2h0m0s: "", the bank is down
}

// Negative caching: an error is never cached, so "no such user" is stored as a
// value, here an empty one, with a shorter TTL.
func ExampleCache_GetOrLoad_negativeCaching() {
	c, err := cache.New(cache.Options{MaxBytes: 1 << 20})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	database := map[string]string{"7": "admin"}
	findRole := func(_ context.Context, id string) ([]byte, time.Duration, error) {
		role, ok := database[id]
		if !ok {
			return nil, 10 * time.Second, nil
		}
		return []byte(role), time.Hour, nil
	}
	for _, id := range []string{"7", "8", "8"} {
		role, err := c.GetOrLoad(context.Background(), nil, id, findRole)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(id, "exists:", len(role) > 0)
	}
	fmt.Println("queries:", c.Stats().Loads)
	// Output:
	// 7 exists: true
	// 8 exists: false
	// 8 exists: false
	// queries: 2
}

func ExampleCache_GetOrLoadBatch() {
	c, err := cache.New(cache.Options{MaxBytes: 1 << 20})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	if err := c.Set("1", []byte("tea")); err != nil {
		log.Fatal(err)
	}

	database := map[string]string{"1": "tea", "2": "coffee"}
	ids := []string{"1", "2", "3"}
	names := make([][]byte, len(ids))
	_, err = c.GetOrLoadBatch(context.Background(), nil, ids, names,
		func(_ context.Context, missing []string, found func(string, []byte, time.Duration)) error {
			fmt.Println("one query for", missing)
			for _, id := range missing {
				if name, ok := database[id]; ok {
					found(id, []byte(name), time.Hour)
				}
			}
			return nil
		})
	fmt.Printf("%q %v\n", names, err)
	// Output:
	// one query for [2 3]
	// ["tea" "coffee" ""] <nil>
}
