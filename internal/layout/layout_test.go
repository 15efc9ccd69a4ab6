package layout_test

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/offheap/offheap/internal/layout"
)

func TestCheckAccepts(t *testing.T) {
	if err := errors.Join(
		layout.Check[bool](), layout.Check[uintptr](), layout.Check[complex128](), layout.Check[time.Duration](),
		layout.Check[atomic.Uint64](), layout.Check[[0]*int](), layout.Check[[3]struct{ A, B float32 }](),
	); err != nil {
		t.Error(err)
	}
}

func TestCheckNamesFieldAndRemedy(t *testing.T) {
	type flow struct {
		Port uint16
		Hops [2]struct{ Addr netip.Addr }
	}
	for want, err := range map[string]error{
		"field Hops[0].Addr of layout_test.flow has type netip.Addr; store its As16()": layout.Check[flow](),

		"type time.Time holds one; store its UnixNano()": layout.Check[time.Time](),
		"Addr().As16() and Port()":                       layout.Check[netip.AddrPort](),
		"type string holds one; use an array":            layout.Check[string](),
		"has type []uint8; use an array":                 layout.Check[[1][]byte](),
		"field _ of":                                     layout.Check[struct{ _ *int }](),
		"type unsafe.Pointer":                            layout.Check[unsafe.Pointer](),
		"type error":                                     layout.Check[error](),
		"type func()":                                    layout.Check[func()](),
		"type chan int":                                  layout.Check[chan int](),
		"type map[int]int":                               layout.Check[map[int]int](),
	} {
		if !errors.Is(err, layout.ErrPointers) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want ErrPointers with %q", err, want)
		}
	}
}

type padded struct {
	A uint8
	B uint32
}

func TestPlain(t *testing.T) {
	for i, plain := range []bool{
		layout.Plain[bool](), layout.Plain[[3]uint64](), layout.Plain[struct{}](), layout.Plain[struct{ A, B int32 }](),
	} {
		if !plain {
			t.Errorf("plain type %d is not reported so", i)
		}
	}
	for i, plain := range []bool{
		layout.Plain[float64](), layout.Plain[[2]complex64](), layout.Plain[string](),
		layout.Plain[padded](), layout.Plain[[2]struct{ P padded }](), layout.Plain[struct{ A, _ int32 }](),
		layout.Plain[struct {
			A   int32
			End struct{} // the compiler pads after it
		}](),
	} {
		if plain {
			t.Errorf("type %d is reported as plain", i)
		}
	}
}

func describe[T any]() string {
	kinds, names := layout.Describe[T]()
	return strings.Join(append([]string{kinds}, names...), " ")
}

func TestDescribe(t *testing.T) {
	for want, got := range map[string]string{
		"[2]{0:uint8 4:uint32}8 A B":          describe[[2]padded](),
		"{4:float32}8 F":                      describe[struct{ _, F float32 }](),
		"int64":                               describe[time.Duration](),
		fmt.Sprint("[1]int", strconv.IntSize): describe[[1]int](),
	} {
		if got != "le "+want && got != "be "+want {
			t.Errorf("got %q, want %q after the byte order", got, want)
		}
	}
}
