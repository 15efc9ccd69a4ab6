//go:build !linux

package verify

func spread(int) {}
