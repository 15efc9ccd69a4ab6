//go:build (!amd64 && !arm64) || purego

package asm

func kernels() string { return "go" }
