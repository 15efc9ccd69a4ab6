package cache_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/offheap/offheap/cache"
)

func ExampleOpen() {
	dir, err := os.MkdirTemp("", "example") // on Linux, /dev/shm keeps it in RAM
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "users.cache")

	c, err := cache.Open(path, cache.Options{MaxBytes: 1 << 20})
	if err != nil {
		log.Fatal(err)
	}
	if err := c.Set("user:1", []byte("Ada")); err != nil {
		log.Fatal(err)
	}

	// This could be another process. Zero options take the file's values.
	next, err := cache.Open(path, cache.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer next.Close()
	if err := c.Close(); err != nil {
		log.Fatal(err)
	}
	value, ok := next.Get(nil, "user:1")
	fmt.Println(string(value), ok)
	// Output: Ada true
}
