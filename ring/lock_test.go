package ring_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/platform"
	"github.com/offheap/offheap/ring"
)

// A strictUnlocker has one mapping, and pretends to lock it. Like VirtualUnlock on
// Windows, and unlike Wine's, it unlocks a range only if all of it is locked.
type strictUnlocker struct {
	platform.System
	locked []bool // by page
}

func (s *strictUnlocker) Map(size int, _ platform.MapOptions) ([]byte, error) {
	s.locked = slices.Repeat([]bool{true}, size/s.PageSize())
	return s.System.Map(size, platform.MapOptions{})
}

func (s *strictUnlocker) Release(b []byte) error {
	pages := s.locked[len(s.locked)-cap(b)/s.PageSize():][:len(b)/s.PageSize()]
	if !slices.Contains(pages, false) {
		clear(pages)
	}
	return s.System.Release(b)
}

func TestCloseUnlocksEveryPage(t *testing.T) {
	nodes := make([]ring.Node[int], 100)
	for i := range nodes {
		nodes[i].Name = fmt.Sprint("node", i)
	}
	system := &strictUnlocker{System: platform.Default()}
	r, err := ring.New(nodes, ring.Options{PointsPerWeight: 3000, Memory: arena.Options{System: system, Lock: true}})
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Contains(system.locked, false) {
		t.Fatal("the build left no scratch pages unlocked, so the test shows nothing")
	}
	if err := r.Close(); err != nil {
		t.Fatal(err)
	}
	if page := slices.Index(system.locked, true); page >= 0 {
		t.Errorf("page %d of %d is still locked", page, len(system.locked))
	}
}
