//go:build !purego

package asm

import "github.com/offheap/offheap/internal/search"

func kernels() string {
	if search.UsesAVX2() {
		return "avx2"
	}
	return "amd64"
}
