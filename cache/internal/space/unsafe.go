package space

import (
	"unsafe"

	"github.com/offheap/offheap/cache/internal/record"
)

// These only check the sizes that a plan counts on.
var (
	_ [record.SegmentHeaderBytes]byte = [unsafe.Sizeof(segment{})]byte{}
	_ [record.StateBytes]byte         = [unsafe.Sizeof(state{})]byte{}
)
