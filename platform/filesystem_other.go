//go:build !linux

package platform

import "os"

func sysCheckWritable(*os.File) error { return nil }
