//go:build sched

package sched

import (
	"errors"

	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/platform"
)

// System is a platform.System for scenarios. Its memory is on the Go heap, which
// is quicker to get than a mapping, and releasing it is a step that zeroes it.
type System struct{}

func (System) PageSize() int { return 4096 }

// Map relies on the Go allocator aligning a multiple of 4,096 bytes to 4,096.
func (System) Map(size int, _ platform.MapOptions) ([]byte, error) { return make([]byte, size), nil }

func (System) Release(b []byte) error {
	atomics.Yield()
	clear(b)
	return nil
}

func (System) Unmap([]byte) error { return nil }

// NewSemaphore fails, since a thread of a scenario must not block.
func (System) NewSemaphore() (platform.Semaphore, error) { return nil, errors.ErrUnsupported }
