package trace

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
)

// An accessLogReader reads the common and combined logs of Apache httpd and nginx:
//
//	host ident user [time] "GET /target HTTP/1.1" status bytes ...
//
// The key is the target, with its query, after the virtual host if the line has one.
// Only GET and HEAD can be answered from a cache, so other lines are skipped.
type accessLogReader struct {
	lines   lineReader
	note    func(string)
	skipped tally
	key     []byte // nil until a line has had a virtual host
}

var errAccessLog = errors.New(`not a line of an access log, which is: host ident user [time] "request" status bytes`)

func openAccessLog(in *bufio.Reader, note func(string)) Source {
	return &accessLogReader{lines: newLineReader(in), note: note, skipped: tally{note: note, what: "lines that are neither GET nor HEAD"}}
}

func (r *accessLogReader) Next() (Request, error) {
	for {
		text, err := r.lines.next()
		if err != nil {
			return Request{}, r.skipped.finish(err)
		}
		req, cacheable, err := parseAccessLog(text)
		if err != nil {
			return req, atLine(r.lines.line, err)
		}
		if !cacheable {
			r.skipped.count++
			continue
		}
		if host := virtualHost(text); host != nil {
			if r.key == nil {
				r.note(fmt.Sprintf("a virtual host, such as %.60q, is part of the key", host))
			}
			r.key = append(append(r.key[:0], bytes.ToLower(host)...), req.Key...)
			req.Key = r.key
		}
		return req, atLine(r.lines.line, checkKey(req.Key))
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
	return req, true, nil
}

// Neither matches a time, a request's id or syslog's tag, which can also begin a line.
var (
	hostName     = regexp.MustCompile(`^([\w-]+\.)+[A-Za-z][\w-]*\.?(:\d+)?$`)
	hostWithPort = regexp.MustCompile(`^([\w.-]+|\[[\w:.]+\]):\d+$`)
)

// virtualHost returns the host that a line was for, or nil. It stands before the
// client's address in Apache's vhost_combined, and after it in lighttpd's log.
// Either way, it is one of the two words before the first dash, if any.
func virtualHost(line []byte) []byte {
	start, _, _ := bytes.Cut(line, []byte(`] "`))
	start = start[:max(0, bytes.LastIndexByte(start, '['))]
	var first, second []byte
	for word, rest := cutWord(start); string(word) != "-" && len(bytes.TrimSpace(rest)) > 0; word, rest = cutWord(rest) {
		first, second = second, word
	}
	switch {
	case first == nil:
		return nil
	case hostWithPort.Match(first) || hostName.Match(first):
		return first
	}
	if _, err := netip.ParseAddr(string(first)); err == nil && hostName.Match(second) {
		return second
	}
	return nil
}

// cutWord returns the first word of text, and what follows it.
func cutWord(text []byte) (word, rest []byte) {
	text = bytes.TrimLeft(text, " \t")
	if i := bytes.IndexAny(text, " \t"); i >= 0 {
		return text[:i], text[i:]
	}
	return text, nil
}
