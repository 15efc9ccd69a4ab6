package cache_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/offheap/offheap/cache"
)

func ExampleCache() {
	c, err := cache.New(cache.Options{MaxBytes: 64 << 20})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	if err := c.SetTTL("greeting", []byte("hello"), time.Minute); err != nil {
		log.Fatal(err)
	}
	buf := make([]byte, 0, 1024) // with room in buf, Get allocates nothing
	if value, ok := c.Get(buf, "greeting"); ok {
		fmt.Printf("%s\n", value)
	}
	// Output: hello
}

func ExampleTable() {
	type quote struct{ bid, ask float64 }
	quotes, err := cache.NewTable(cache.TableOptions[uint64, quote]{MaxEntries: 100_000})
	if err != nil {
		log.Fatal(err)
	}
	defer quotes.Close()

	if err := quotes.Set(42, quote{99.5, 100.25}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(quotes.Get(42))
	// Output: {99.5 100.25} true
}

// A limiter that allows each client three requests a minute. The entry that
// Update creates expires with the minute, and later updates keep that deadline.
func ExampleTable_Update() {
	counts, err := cache.NewTable(cache.TableOptions[[16]byte, int]{MaxEntries: 100_000, NoEvict: true})
	if err != nil {
		log.Fatal(err)
	}
	defer counts.Close()

	allow := func(client netip.Addr) bool {
		n, err := counts.Update(client.As16(), time.Minute, func(n int, _ bool) (int, cache.Action) {
			return n + 1, cache.Store
		})
		return err == nil && n <= 3 // ErrFull: too many clients to keep count of
	}
	client := netip.MustParseAddr("192.0.2.1")
	fmt.Println(allow(client), allow(client), allow(client), allow(client))
	// Output: true true true false
}

// A response cache: however many requests miss at once, one renders the page.
func ExampleCache_GetOrLoad() {
	c, err := cache.New(cache.Options{MaxBytes: 64 << 20})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	render := func(ctx context.Context, path string) ([]byte, time.Duration, error) {
		return []byte("the page at " + path), time.Minute, nil
	}
	var buf []byte
	for range 3 {
		if buf, err = c.GetOrLoad(context.Background(), buf[:0], "/about", render); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Printf("%s, rendered %d time\n", buf, c.Stats().Loads)
	// Output: the page at /about, rendered 1 time
}

func ExampleCache_GetRange() {
	c, err := cache.New(cache.Options{MaxBytes: 64 << 20})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	video := strings.NewReader(strings.Repeat("frame ", 500_000))
	if err := c.SetFrom("video", video, video.Len(), cache.Forever); err != nil {
		log.Fatal(err)
	}
	start, first, _ := c.GetRange(nil, "video", 0, 5)
	end, second, ok := c.GetRange(nil, "video", first.Size-6, 5)
	if ok && second.Version == first.Version {
		fmt.Printf("%s to %s, of %d bytes\n", start, end, first.Size)
	}
	// Output: frame to frame, of 3000000 bytes
}

// However slow the client, it gets one whole value, or the range that it asks for.
func ExampleCache_NewReader() {
	c, err := cache.New(cache.Options{MaxBytes: 64 << 20})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	if err := c.Set("/video", bytes.Repeat([]byte("frame "), 500_000)); err != nil {
		log.Fatal(err)
	}

	serve := func(w http.ResponseWriter, req *http.Request) {
		body, ok := c.NewReader(req.URL.Path)
		if !ok {
			http.NotFound(w, req)
			return
		}
		defer body.Close()
		http.ServeContent(w, req, req.URL.Path, time.Time{}, body)
	}
	w, req := httptest.NewRecorder(), httptest.NewRequest("GET", "/video", nil)
	req.Header.Set("Range", "bytes=600-604")
	serve(w, req)
	fmt.Println(w.Header().Get("Content-Range"), w.Body)
	// Output: bytes 600-604/3000000 frame
}

// Shrinking keeps the entries that have been read.
func ExampleCache_Resize() {
	c, err := cache.New(cache.Options{MaxBytes: 4 << 20})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	value := make([]byte, 100)
	c.Set("hot", value)
	c.Set("cold", value)
	for i := range 20_000 {
		c.Set(strconv.Itoa(i), value)
		c.Get(value[:0], "hot")
	}
	if err := c.Resize(1 << 20); err != nil {
		log.Fatal(err)
	}
	fmt.Println(c.Has("hot"), c.Has("cold"), c.Stats().BytesMapped)
	// Output: true false 1048576
}

func ExampleCache_Save() {
	options := cache.Options{MaxBytes: 1 << 20}
	before, err := cache.New(options)
	if err != nil {
		log.Fatal(err)
	}
	defer before.Close()
	after, err := cache.New(options)
	if err != nil {
		log.Fatal(err)
	}
	defer after.Close()

	before.Set("key", []byte("value"))
	var snapshot bytes.Buffer
	if err := before.Save(&snapshot); err != nil {
		log.Fatal(err)
	}
	if err := after.Load(&snapshot); err != nil {
		log.Fatal(err)
	}
	for key, value := range after.All() {
		fmt.Printf("%s: %s\n", key, value)
	}
	// Output: key: value
}
