//go:build !linux

package search

import "testing"

func atEdge(testing.TB) func([]byte) []byte { return onHeap }
