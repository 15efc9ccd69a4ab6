package prefetch

import (
	"bytes"
	"testing"
	"unsafe"
)

func TestNothingFaultsOrChanges(t *testing.T) {
	b := bytes.Repeat([]byte{7}, 7*64)
	p := unsafe.Pointer(&b[0])
	Line(nil)
	Each(p, nil, nil, nil)
	for n := range uintptr(len(b) + 1) {
		ToRead(p, n)
		ToWrite(p, n)
	}
	if bytes.Count(b, []byte{7}) != len(b) {
		t.Error("the bytes have changed")
	}
}
