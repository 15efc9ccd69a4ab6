//go:build linux || windows

package platform

import (
	"os"
	"slices"
)

// sysResident asks about a part at a time, since the answer lists every page.
func sysResident(b []byte) (int, error) {
	const pagesPerCall = 1 << 14
	page, pages := os.Getpagesize(), 0
	err := onPages("inspect", func(b []byte) error {
		for part := range slices.Chunk(b, pagesPerCall*page) {
			n, err := sysResidentPages(part, len(part)/page)
			if err != nil {
				return err
			}
			pages += n
		}
		return nil
	}, b)
	return pages * page, err
}
