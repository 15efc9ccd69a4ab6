//go:build !linux

package cache_test

// A fencedHost has fences only on Linux.
type fencedHost struct{ *mockHost }
