//go:build !linux

package platform

import "errors"

func sysPopulate([]byte) error { return errors.ErrUnsupported }
