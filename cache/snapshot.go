package cache

import (
	"errors"
	"io"
	"time"

	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/snapshot"
)

var (
	// ErrCorrupt reports a snapshot or a cache's file that is damaged, or is not one.
	// If it is cut short, the error is also io.ErrUnexpectedEOF.
	ErrCorrupt = snapshot.ErrCorrupt
	// ErrIncompatible reports a snapshot or a cache's file from a newer version of
	// its format, or with other types or options than the caller's.
	ErrIncompatible = snapshot.ErrIncompatible
)

// wallClock measures the time that a snapshot spends on disk. Tests replace it.
var wallClock = time.Now

// A saver writes deadlines as times since the save began.
type saver struct {
	*snapshot.Writer
	start expiry.Deadline
}

func newSaver(w io.Writer, clock *expiry.Clock, layout snapshot.Layout) saver {
	return saver{snapshot.NewWriter(w, layout, wallClock()), clock.Now()}
}

// begin writes the start of an entry, unless it had expired when the save began.
func (s *saver) begin(key, piece []byte, valueBytes int64, due expiry.Deadline) bool {
	if due <= s.start {
		return false
	}
	e := snapshot.Entry{KeyBytes: int64(len(key)), ValueBytes: valueBytes}
	if due != expiry.Never {
		e.Expiry = time.Duration(due - s.start)
	}
	s.Begin(e, key, piece)
	return true
}

func (s *saver) finish(closed bool) error {
	if closed { // the scan may have ended early
		return ErrClosed
	}
	return s.Close()
}

// restore calls add for each entry of a snapshot that has time left. It tells
// prefetch of most keys a little before, so that their cache misses overlap.
func restore(from io.Reader, clock *expiry.Clock, prefetch func(key []byte), layout snapshot.Layout, maxKeyBytes int64, add func(*snapshot.Reader, snapshot.Entry, expiry.Deadline) error) error {
	r, err := snapshot.NewReader(from, layout)
	if err != nil {
		return err
	}
	now, age := clock.Now(), max(0, wallClock().Sub(r.Start))
	for foreseen := 0; ; foreseen-- {
		if foreseen <= 0 {
			const lookahead = 32
			for key := range r.Upcoming(lookahead) {
				prefetch(key)
				foreseen++
			}
		}
		e, err := r.Next(maxKeyBytes)
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		due := expiry.Never
		if e.Expiry != 0 {
			if e.Expiry <= age {
				continue
			}
			due = now.Plus(e.Expiry - age)
		}
		if err := add(r, e, due); err != nil && !errors.Is(err, snapshot.ErrWithdrawn) {
			return err
		}
	}
}
