package trace

import (
	"bufio"
	"bytes"
	"fmt"
)

// A keyReader reads a key, or a key, blanks and a size, from each line, without
// allocating.
type keyReader struct {
	lines lineReader

	// A key may hold blanks, so "Route 66" is either a key or a key and a size.
	// It is read as the latter, and a trace that also has a line like
	// "Main Street" is refused. These are the latest line of each kind, or 0.
	sizedLine, phraseLine int
}

func openKeys(in *bufio.Reader, note func(string)) Source {
	if advice := advise(sample(in)); advice != "" {
		note("each line is read as one key, or a key and a size, but " + advice)
	}
	return &keyReader{lines: newLineReader(in)}
}

func (r *keyReader) Next() (Request, error) {
	text, err := r.lines.next()
	if err != nil {
		return Request{}, err
	}
	req, err := r.parse(text)
	return req, atLine(r.lines.line, err)
}

func (r *keyReader) parse(text []byte) (req Request, err error) {
	req = Request{Key: text, Size: NoSize}
	if blank := bytes.LastIndexAny(text, " \t"); blank >= 0 {
		if last := text[blank+1:]; beginsAsNumber(last) {
			if req.Size, err = parseSize(last); err != nil {
				return Request{}, err
			}
			req.Key = bytes.TrimRight(text[:blank], " \t")
			r.sizedLine = r.lines.line
		} else {
			r.phraseLine = r.lines.line
		}
		if r.sizedLine > 0 && r.phraseLine > 0 {
			return Request{}, fmt.Errorf("line %d ends in a size but line %d ends in a word: read columns with -key, or give keys that hold blanks a size",
				r.sizedLine, r.phraseLine)
		}
	}
	return req, checkKey(req.Key)
}

func beginsAsNumber(field []byte) bool {
	field = bytes.TrimLeft(field, "+-")
	return len(field) > 0 && '0' <= field[0] && field[0] <= '9'
}
