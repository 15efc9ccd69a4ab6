package latch

import (
	"testing"

	"github.com/offheap/offheap/internal/atomics"
)

// forVersions runs a test on latches whose versions wrap at each point of it.
func forVersions(t *testing.T, test func(l *Latch)) {
	for short := range State(3 * Reach) {
		l := new(Latch)
		l.word.Store(uint64(-short * oneVersion))
		if test(l); t.Failed() {
			t.Fatalf("with a version %d short of wrapping", short)
		}
	}
}

func TestTheFlagHasOneHolder(t *testing.T) {
	for _, m := range []atomics.Mode{atomics.Shared, atomics.Owned} {
		forVersions(t, func(l *Latch) {
			if !l.TryLock(m, 7) || l.TryLock(m, 8) || l.Load().Holder() != 7 {
				t.Errorf("after two tries: %#x", l.Load())
			}
			l.SetFilter(0xa5)
			if l.Signal(255); l.Load().Holder() != 255 || l.TryLock(m, 8) {
				t.Errorf("after Signal: %#x", l.Load())
			}
			if l.Unlock(); l.Load().Holder() != 0 || l.Load().Filter() != 0xa5 {
				t.Errorf("after Unlock: %#x", l.Load())
			}
		})
	}
}

func TestAViewOutlastsWritersThatWarnOfNothing(t *testing.T) {
	forVersions(t, func(l *Latch) {
		attentive, asleep := l.View(), l.View()
		for i := range 2 * Reach {
			l.TryLock(atomics.Shared, 255)
			l.SetFilter(uint8(255 - i))
			held := attentive.Keep()
			if l.Unlock(); !held || !attentive.Keep() {
				t.Errorf("writer %d lost the view", i)
			}
		}
		if asleep.Keep() {
			t.Error("a view cannot tell so many writers from a warning")
		}
	})
}

func TestAWarningEndsEveryEarlierView(t *testing.T) {
	for _, warn := range []func(*Latch){(*Latch).Invalidate, func(l *Latch) { l.Signal(1) }, func(l *Latch) { l.Publish(1) }} {
		forVersions(t, func(l *Latch) {
			free := l.View()
			l.TryLock(atomics.Shared, 255)
			l.SetFilter(255)
			held := l.View()
			l.SetFilter(0)
			warn(l)
			later := l.View()
			if l.Unlock(); free.Keep() || held.Keep() || !later.Keep() {
				t.Errorf("free %v, held %v, later %v", free.Keep(), held.Keep(), later.Keep())
			}
		})
	}
}
