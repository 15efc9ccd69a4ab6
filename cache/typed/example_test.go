package typed_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/cache/typed"
)

func Example() {
	c, err := cache.New(cache.Options{MaxBytes: 64 << 20})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	type product struct {
		Name string
		Tags []string
	}
	codec, err := typed.Struct[product]()
	if err != nil {
		log.Fatal(err)
	}
	products := typed.New(c, codec)
	if err := products.Set("p1", product{"kettle", []string{"kitchen"}}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(products.Get("p1"))
	// Output: {kettle [kitchen]} true <nil>
}

func ExampleKeyed() {
	c, err := cache.New(cache.Options{MaxBytes: 64 << 20})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	ctx := context.Background()

	type sku struct {
		Shop string
		ID   int64
	}
	type product struct {
		Name string
		Tags []string
	}
	codec, err := typed.Struct[product]()
	if err != nil {
		log.Fatal(err)
	}
	products, err := typed.NewKeyed[sku](c, "products", codec)
	if err != nil {
		log.Fatal(err)
	}
	p, err := products.GetOrLoad(ctx, sku{"leeds", 7}, func(ctx context.Context, key sku) (product, time.Duration, error) {
		return product{"kettle", []string{"kitchen"}}, time.Hour, nil // from your database
	})
	fmt.Println(p, err)
	fmt.Println(products.DeletePrefix("leeds"))
	// Output:
	// {kettle [kitchen]} <nil>
	// 1
}
