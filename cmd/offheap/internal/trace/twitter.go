package trace

import (
	"bufio"
	"bytes"
	"errors"
)

// A twitterReader reads Twitter's cache traces (Yang, Yue and Rashmi, OSDI 2020):
//
//	seconds,key,key size,value size,client,operation,TTL
//
// Nothing is quoted, so the key is whatever the other six cells leave.
type twitterReader struct {
	lines lineReader
	clock clock
}

var errTwitter = errors.New("not a line of a Twitter trace, which is: time,key,key size,value size,client,operation,TTL")

func openTwitter(in *bufio.Reader, _ func(string)) Source {
	return &twitterReader{lines: newLineReader(in)}
}

func (r *twitterReader) Next() (Request, error) {
	text, err := r.lines.next()
	if err != nil {
		return Request{}, err
	}
	req, err := parseTwitter(text, &r.clock)
	return req, atLine(r.lines.line, err)
}

func parseTwitter(line []byte, c *clock) (req Request, err error) {
	const keySize, valueSize, _, op, ttl = 0, 1, 2, 3, 4
	var cells [5][]byte
	first, key, _ := bytes.Cut(line, []byte(","))
	for i := len(cells) - 1; i >= 0; i-- {
		comma := bytes.LastIndexByte(key, ',')
		if comma < 0 {
			return req, errTwitter
		}
		key, cells[i] = key[:comma], key[comma+1:]
	}
	seconds, ok := parseNumber(string(first))
	if !ok || !beginsAsNumber(cells[keySize]) {
		return req, errTwitter
	}
	req.Key, req.Time = key, c.advance(seconds)
	if req.Size, err = parseSize(cells[valueSize]); err != nil {
		return req, err
	}
	if req.Op, err = parseOp(string(cells[op])); err != nil {
		return req, err
	}
	if req.TTL, err = parseTTL(string(cells[ttl])); err != nil {
		return req, err
	}
	// This get missed in Twitter's own cache. If there is a value, a set follows.
	if req.Op == Get && req.Size == 0 {
		req.Op = Probe
	}
	return req, checkKey(key)
}
