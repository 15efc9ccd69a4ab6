package platform

import "unsafe"

// address returns where b starts. Mapped memory never moves, so the number
// stays valid.
func address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

// roundUp rounds size up to a multiple of unit, a power of two.
func roundUp(size, unit int) int { return (size + unit - 1) &^ (unit - 1) }
