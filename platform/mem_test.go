package platform_test

import (
	"bytes"
	"math"
	"strconv"
	"testing"

	"github.com/offheap/offheap/platform"
)

var (
	system = platform.Default()
	page   = system.PageSize()
)

func mustMap(t *testing.T, size int, o platform.MapOptions) []byte {
	t.Helper()
	b, err := system.Map(size, o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := system.Unmap(b); err != nil {
			t.Error(err)
		}
	})
	return b
}

var mapOptions = map[string]platform.MapOptions{
	"plain":    {},
	"huge":     {HugePages: platform.HugeAlways},
	"not huge": {HugePages: platform.HugeNever},
	"prefault": {Prefault: true},
	"lock":     {Lock: true},
}

func TestPageStates(t *testing.T) {
	for name, o := range mapOptions {
		t.Run(name, func(t *testing.T) {
			b := mustMap(t, 3*page, o)
			if !bytes.Equal(b, make([]byte, 3*page)) {
				t.Fatal("fresh memory is not zero")
			}
			ones := bytes.Repeat([]byte{1}, 3*page)
			copy(b, ones)
			if err := system.Release(b[page : 2*page]); err != nil {
				t.Fatal(err)
			}
			copy(b[page:2*page], ones)
			if !bytes.Equal(b, ones) {
				t.Error("a released page lost a write, or its neighbours changed")
			}
		})
	}
}

func TestBadArguments(t *testing.T) {
	sizes := []int{0, -page, page + 1, math.MaxInt}
	if strconv.IntSize == 64 {
		sizes = append(sizes, math.MaxInt/2+1, math.MaxInt-page+1)
	}
	for _, size := range sizes {
		if _, err := system.Map(size, platform.MapOptions{}); err == nil {
			t.Errorf("Map(%d) succeeded", size)
		}
	}
	b := mustMap(t, 2*page, platform.MapOptions{})
	b[page] = 1
	for _, part := range [][]byte{nil, b[:page+1], b[1 : page+1]} {
		if system.Release(part) == nil || system.Unmap(part) == nil {
			t.Errorf("%d bytes that are not whole pages were accepted", len(part))
		}
	}
	if b[page] != 1 {
		t.Error("a refused call changed memory")
	}
}
