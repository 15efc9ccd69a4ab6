package trace

import (
	"errors"
	"fmt"
	"io"

	"github.com/offheap/offheap/cmd/offheap/internal/rows"
)

// A tally counts what a reader skips, and says so at the end.
type tally struct {
	note  func(string)
	what  string
	count int64
}

// finish returns err. If that is the end of the trace, it first makes the note.
func (t *tally) finish(err error) error {
	if err == io.EOF && t.count > 0 {
		t.note(fmt.Sprintf("%s are skipped: %d", t.what, t.count))
		t.count = 0
	}
	return err
}

// A tolerantSource passes over what any real log can have: a last line that was
// still being written, and requests that do not concern a cache.
type tolerantSource struct {
	source   Source
	text     *content
	started  bool // whether there has been a request, and so the format is right
	note     func(string)
	uncached tally
}

func tolerate(source Source, text *content, note func(string)) Source {
	return &tolerantSource{source: source, text: text, note: note, uncached: tally{note: note, what: "requests that no cache answers"}}
}

func (s *tolerantSource) Next() (Request, error) {
	for {
		req, err := s.source.Next()
		switch {
		case err == nil && req.Op == uncached:
			s.uncached.count++
		case err == nil:
			s.started = true
			return req, nil
		case s.isCut(err):
			s.note(fmt.Sprintf("the last line is skipped, since it seems cut short (%v)", err))
		default:
			return req, s.uncached.finish(err)
		}
	}
}

// isCut reports whether err is about a line that has no end.
func (s *tolerantSource) isCut(err error) bool {
	var bad *rows.LineError
	return s.started && errors.As(err, &bad) && s.text.isUnfinished(bad.Line)
}
