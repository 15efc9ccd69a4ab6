package trace

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

// An accessLogReader reads the common and combined logs of Apache httpd and nginx:
//
//	host ident user [time] "GET /target HTTP/1.1" status bytes ...
//
// The key is the target, with its query. Only GET and HEAD can be answered from a
// cache, so other lines are skipped.
type accessLogReader struct {
	lines   lineReader
	note    func(string)
	skipped int64
}

var errAccessLog = errors.New(`not a line of an access log, which is: host ident user [time] "request" status bytes`)

func openAccessLog(in *bufio.Reader, note func(string)) Source {
	return &accessLogReader{lines: newLineReader(in), note: note}
}

func (r *accessLogReader) Next() (Request, error) {
	for {
		text, err := r.lines.next()
		if err == io.EOF && r.skipped > 0 {
			r.note(fmt.Sprintf("lines that are neither GET nor HEAD are skipped: %d", r.skipped))
			r.skipped = 0
		}
		if err != nil {
			return Request{}, err
		}
		if req, cacheable, err := parseAccessLog(text); cacheable || err != nil {
			return req, atLine(r.lines.line, err)
		}
		r.skipped++
	}
}

func parseAccessLog(line []byte) (req Request, cacheable bool, err error) {
	_, rest, _ := bytes.Cut(line, []byte(`] "`))
	end := 0
	for ; end < len(rest) && rest[end] != '"'; end++ {
		if rest[end] == '\\' { // Apache's escape for a quote
			end++
		}
	}
	if end >= len(rest) {
		return req, false, errAccessLog
	}
	status, after := cutWord(rest[end+1:])
	size, _ := cutWord(after)
	if len(status) != 3 || !beginsAsNumber(status) || len(size) == 0 {
		return req, false, errAccessLog
	}
	if string(size) != "-" { // no body was sent
		if req.Size, err = parseSize(size); err != nil {
			return req, false, err
		}
	}

	method, target := cutWord(rest[:end])
	if i := bytes.LastIndex(target, []byte(" HTTP/")); i >= 0 {
		target = target[:i]
	}
	req.Key, req.AtLeast = bytes.TrimSpace(target), true
	if len(req.Key) == 0 || string(method) != "GET" && string(method) != "HEAD" {
		return req, false, nil
	}
	return req, true, checkKey(req.Key)
}

// cutWord returns the first word of text, and what follows it.
func cutWord(text []byte) (word, rest []byte) {
	text = bytes.TrimLeft(text, " \t")
	if i := bytes.IndexAny(text, " \t"); i >= 0 {
		return text[:i], text[i:]
	}
	return text, nil
}
