package trace

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/offheap/offheap/cmd/offheap/internal/rows"
)

const (
	maxLineBytes = MaxKeyBytes + 1024

	// A trace's layout is judged by its first lines, within these bounds.
	sampleBytes = 256 << 10
	sampleLines = 200

	byteOrderMark = "\uFEFF"
)

// packings are the containers that Go's library does not read as a stream.
var packings = []struct {
	magic         *regexp.Regexp // of the first bytes, in hexadecimal
	name, program string
}{
	{regexp.MustCompile(`^(28b52ffd|5.2a4d18)`), "zstd", "zstd -dc"},
	{regexp.MustCompile(`^fd377a585a00`), "xz", "xz -dc"},
	{regexp.MustCompile(`^425a683.314159265359`), "bzip2", "bzip2 -dc"},
	{regexp.MustCompile(`^04224d18`), "lz4", "lz4 -dc"},
	{regexp.MustCompile(`^504b0304`), "zip (save a workbook as CSV instead)", "unzip -p"},
}

// decompress returns the content of r, which is plain or gzipped.
func decompress(r io.Reader) (io.Reader, error) {
	in := bufio.NewReader(&stickyReader{r: r})
	start, err := in.Peek(10)
	if err != nil && err != io.EOF {
		return nil, err
	}
	magic := fmt.Sprintf("%x", start)
	for _, p := range packings {
		if p.magic.MatchString(magic) {
			return nil, fmt.Errorf("the trace is compressed with %s: pipe it through its decompressor, as in %s FILE | offheap replay -", p.name, p.program)
		}
	}
	if magic != "1f8b" && !strings.HasPrefix(magic, "1f8b08") {
		return in, nil
	}
	unzipped, err := gzip.NewReader(in)
	if err != nil {
		return nil, explainGzip(err)
	}
	return unzipped, nil
}

// A stickyReader repeats its first error, which a Peek would otherwise use up.
type stickyReader struct {
	r   io.Reader
	err error
}

func (s *stickyReader) Read(p []byte) (n int, err error) {
	if s.err == nil {
		n, err = s.r.Read(p)
		s.err = explainGzip(err)
	}
	return n, s.err
}

// A content is a trace as it was before any compression. It counts the lines that
// pass through it.
type content struct {
	stickyReader
	lineEnds int
}

func (c *content) Read(p []byte) (int, error) {
	n, err := c.stickyReader.Read(p)
	c.lineEnds += bytes.Count(p[:n], []byte("\n"))
	return n, err
}

// isUnfinished reports whether the content has ended within the given line.
func (c *content) isUnfinished(line int) bool { return c.err == io.EOF && line == c.lineEnds+1 }

func explainGzip(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the gzip data is cut short")
	}
	return err
}

// sample returns the first lines of in, and leaves them unread. It drops a
// byte-order mark. An error is left for whoever reads the lines.
func sample(in *bufio.Reader) (lines []string) {
	if start, _ := in.Peek(len(byteOrderMark)); string(start) == byteOrderMark {
		in.Discard(len(byteOrderMark))
	}
	start, err := in.Peek(sampleBytes)
	for line := range strings.Lines(string(start)) {
		if len(lines) == sampleLines || err != io.EOF && len(lines) > 0 && !strings.HasSuffix(line, "\n") {
			break
		}
		lines = append(lines, strings.TrimRight(line, "\r\n"))
	}
	return lines
}

// checkText refuses a line that shows that the trace is not text as we read it.
func checkText(line []byte) error {
	switch {
	case bytes.IndexByte(line, 0) < 0 && bytes.IndexByte(line, '\r') < 0:
		return nil
	case bytes.HasPrefix(line, []byte("\xff\xfe")) || bytes.HasPrefix(line, []byte("\xfe\xff")):
		return errors.New("the trace is UTF-16: save it as UTF-8")
	case bytes.IndexByte(line, 0) >= 0:
		return errors.New("a zero byte, so this is not UTF-8 text: name a binary trace's format, as in -format oracle-general, or pipe a compressed one through its decompressor")
	}
	return errors.New("a carriage return inside the line: lines must end in LF or CRLF")
}

// An unmarkedReader drops the byte-order mark at the start of any line, which is
// where two files were joined.
type unmarkedReader struct {
	in   *bufio.Reader
	line []byte
}

func (r *unmarkedReader) Read(p []byte) (int, error) {
	for len(r.line) == 0 {
		line, err := r.in.ReadSlice('\n')
		if len(line) == 0 {
			return 0, err // an error that came with a line comes again
		}
		r.line = bytes.TrimPrefix(line, []byte(byteOrderMark))
	}
	n := copy(p, r.line)
	r.line = r.line[n:]
	return n, nil
}

// A lineReader yields the lines of a text that are not empty.
type lineReader struct {
	scanner *bufio.Scanner
	line    int
	tooLong error
}

// newLineReader is for lines that are little more than a key.
func newLineReader(in io.Reader) lineReader {
	return lineReaderOf(in, maxLineBytes, fmt.Errorf("a line is too long: the limit for a key is %d bytes (a binary trace needs -format)", MaxKeyBytes))
}

// newWideLineReader is for lines of many fields.
func newWideLineReader(in io.Reader) lineReader {
	return lineReaderOf(in, rows.MaxBytes, fmt.Errorf("a line is over the limit of %d MiB", rows.MaxBytes>>20))
}

func lineReaderOf(in io.Reader, maxBytes int, tooLong error) lineReader {
	scanner := bufio.NewScanner(in)
	scanner.Buffer(make([]byte, maxLineBytes), maxBytes)
	return lineReader{scanner: scanner, tooLong: tooLong}
}

// next returns a line with no blank at either end, or io.EOF.
func (r *lineReader) next() ([]byte, error) {
	// After a failed read the Scanner still yields what it holds, which may end
	// in half a line.
	for r.scanner.Scan() && r.scanner.Err() == nil {
		r.line++
		if text := bytes.Trim(bytes.TrimPrefix(r.scanner.Bytes(), []byte(byteOrderMark)), " \t\r"); len(text) > 0 {
			return text, atLine(r.line, checkText(text))
		}
	}
	switch err := r.scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("after line %d: %w", r.line, r.tooLong)
	case err != nil:
		return nil, fmt.Errorf("after line %d: %w", r.line, err)
	}
	return nil, io.EOF
}

// atLine adds a line's number to an error, if there is one.
func atLine(line int, err error) error {
	if err == nil {
		return nil
	}
	return &rows.LineError{Line: line, Err: err}
}
