package platform

import (
	"os"
	"slices"
)

// Resident returns how many bytes of b, which is whole pages, are in RAM. It does
// not touch them. Linux also counts a page that has only been read, and a file's
// page that only other processes use. On macOS it returns errors.ErrUnsupported,
// whatever b is.
func Resident(b []byte) (int, error) { return sysResident(b) }

// countResident adds up what count says of b, a part at a time.
func countResident(b []byte, count func(part []byte, pages int) (int, error)) (int, error) {
	const pagesPerCall = 1 << 14
	page, pages := os.Getpagesize(), 0
	err := onPages("inspect", func(b []byte) error {
		for part := range slices.Chunk(b, pagesPerCall*page) {
			n, err := count(part, len(part)/page)
			if err != nil {
				return err
			}
			pages += n
		}
		return nil
	}, b)
	return pages * page, err
}
