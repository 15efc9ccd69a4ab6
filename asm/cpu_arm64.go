//go:build !purego

package asm

func kernels() string { return "arm64" }

func loadFence()
func storeFence()
