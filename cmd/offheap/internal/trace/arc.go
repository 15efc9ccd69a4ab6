package trace

import (
	"bufio"
	"errors"
	"fmt"
	"strconv"
)

const (
	arcBlockBytes = 512

	// maxARCRun is 8 GiB in one read. It keeps one line from taking for ever.
	maxARCRun = 1 << 24
)

// An arcReader reads the disk traces of Megiddo and Modha's "ARC" (FAST 2003).
// Each line is a run of blocks, and each block is a request:
//
//	start count ignored line-number
type arcReader struct {
	lines       lineReader
	block, left uint64
	key         []byte
}

var errARC = errors.New("not a line of an ARC trace, which is four whole numbers: start, count and two more")

func openARC(in *bufio.Reader, _ func(string)) Source {
	return &arcReader{lines: newLineReader(in)}
}

func (r *arcReader) Next() (Request, error) {
	for r.left == 0 {
		text, err := r.lines.next()
		if err != nil {
			return Request{}, err
		}
		if r.block, r.left, err = parseARC(text); err != nil {
			return Request{}, atLine(r.lines.line, err)
		}
	}
	r.key = strconv.AppendUint(r.key[:0], r.block, 10)
	r.block++
	r.left--
	return Request{Key: r.key, Size: arcBlockBytes}, nil
}

func parseARC(line []byte) (start, count uint64, err error) {
	var numbers [4]uint64
	for i := range numbers {
		var word []byte
		word, line = cutWord(line)
		if numbers[i], err = strconv.ParseUint(string(word), 10, 63); err != nil {
			return 0, 0, errARC
		}
	}
	switch extra, _ := cutWord(line); {
	case len(extra) > 0:
		return 0, 0, errARC
	case numbers[1] > maxARCRun:
		return 0, 0, fmt.Errorf("a run of %d blocks: the limit is %d", numbers[1], maxARCRun)
	}
	return numbers[0], numbers[1], nil
}
