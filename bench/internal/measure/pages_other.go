//go:build !linux

package measure

// Elsewhere no contender gets huge pages, so pages are equal already.

func forbidHugePages() error { return nil }
func collapse() error        { return nil }
