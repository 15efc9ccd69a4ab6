package platform

import "os"

// InMemory reports whether f is on tmpfs, whose pages are never written to a disk.
// Only Linux has it.
func InMemory(f *os.File) bool { return sysInMemory(f) }
