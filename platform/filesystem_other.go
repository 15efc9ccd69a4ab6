//go:build !linux

package platform

import "os"

func sysInMemory(*os.File) bool { return false }

func sysCheckWritable(*os.File) error { return nil }

func sysBirth(uintptr) uint64 { return 0 }
