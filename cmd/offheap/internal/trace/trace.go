// Package trace reads and generates streams of cache requests.
//
// A trace is plain or gzipped. It has a key, or a key and a size, on each line;
// or it has [Columns], in rows or as JSON lines; or it has a named [Format]. All are
// read in constant memory.
package trace

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
)

const (
	// NoSize is the Size of a request that gives none.
	NoSize = -1

	// MaxKeyBytes is the length of the longest key, which is a Cache's limit too.
	MaxKeyBytes = 1<<16 - 1
)

// A Request is one operation on one key.
type Request struct {
	Op   Op
	Key  []byte        // valid until the next call of Next
	Size int64         // of the value, in bytes, or NoSize
	Time time.Duration // since the start of the trace; never goes back
	TTL  time.Duration // 0 if the request gives none

	// AtLeast says that the value may be larger than Size, as when a server sends
	// a part of it, or only says that it has not changed.
	AtLeast bool
}

// A Source yields requests in order, and io.EOF after the last.
type Source interface {
	Next() (Request, error)
}

// Options say how a trace is written. The zero value is a key, or a key and a
// size, on each line.
type Options struct {
	Format  Format
	Columns Columns // if Columns.Key is set, Format is not

	// Note, if set, is told what was left out or may have been misread.
	Note func(string)
}

// A Format is the name of a published layout of traces.
type Format string

var formats = []struct {
	name Format
	open func(in *bufio.Reader, note func(string)) Source
}{
	{"access-log", openAccessLog},
	{"arc", openARC},
	{"oracle-general", openOracleGeneral},
	{"twitter", openTwitter},
}

// FormatNames lists the formats for a message.
func FormatNames() string {
	var names []string
	for _, f := range formats {
		names = append(names, string(f.name))
	}
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " or " + names[last]
}

// Set accepts a format's name in any letter case.
func (f *Format) Set(name string) error {
	for _, known := range formats {
		if strings.EqualFold(name, string(known.name)) {
			*f = known.name
			return nil
		}
	}
	return fmt.Errorf("want %s", FormatNames())
}

// Open returns the requests of the trace in r.
func Open(r io.Reader, o Options) (Source, error) {
	if o.Note == nil {
		o.Note = func(string) {}
	}
	plain, err := decompress(r)
	if err != nil {
		return nil, err
	}
	text := &content{stickyReader: stickyReader{r: plain}}
	source, err := o.open(bufio.NewReaderSize(text, sampleBytes))
	if err != nil {
		return nil, err
	}
	return tolerate(source, text, o.Note), nil
}

func (o Options) open(in *bufio.Reader) (Source, error) {
	for _, f := range formats {
		if f.name == o.Format {
			return f.open(in, o.Note), nil
		}
	}
	if o.Columns.Key != "" {
		return openColumns(in, o.Columns, o.Note)
	}
	return openKeys(in, o.Note), nil
}

func checkKey(key []byte) error {
	switch {
	case len(key) == 0:
		return errors.New("the key is empty")
	case len(key) > MaxKeyBytes:
		return fmt.Errorf("a key of %d bytes: the limit is %d", len(key), MaxKeyBytes)
	}
	return nil
}

func parseSize[T string | []byte](text T) (int64, error) {
	size, err := strconv.ParseUint(string(text), 10, 63)
	if err != nil {
		return 0, fmt.Errorf("size %.40q is not a whole number of bytes", string(text))
	}
	return int64(size), nil
}
