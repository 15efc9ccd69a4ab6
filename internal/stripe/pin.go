//go:build !purego && !sched && !race && !work && (amd64 || arm64)

package stripe

import _ "unsafe" // for linkname

// CanPin reports whether Pin keeps other goroutines off the caller's processor,
// on a machine whose plain 64-bit stores do not tear.
const CanPin = true

// Pin returns the number of the caller's processor and keeps the caller on it
// until Unpin. Nothing between the two may block. The runtime keeps both
// functions available to linkname (go.dev/issue/67401).
//
//go:linkname Pin runtime.procPin
func Pin() int

// Unpin ends what Pin began.
//
//go:linkname Unpin runtime.procUnpin
func Unpin()
