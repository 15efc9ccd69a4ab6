package trace

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"strconv"
)

// An oracleReader reads libCacheSim's oracleGeneral records, which are little-endian:
//
//	0      4           12     16            24
//	| time | object id | size | next access |
//
// As libCacheSim does, it skips those of size 0.
type oracleReader struct {
	in     *bufio.Reader
	record [24]byte
	read   int64
	empty  tally
	key    []byte
}

func openOracleGeneral(in *bufio.Reader, note func(string)) Source {
	return &oracleReader{in: in, empty: tally{note: note, what: "records of size 0"}}
}

func (r *oracleReader) Next() (Request, error) {
	for {
		r.read++
		switch n, err := io.ReadFull(r.in, r.record[:]); {
		case err == io.EOF:
			return Request{}, r.empty.finish(err)
		case err == io.ErrUnexpectedEOF:
			return Request{}, fmt.Errorf("record %d has %d of its %d bytes: the trace is cut short, or is not oracle-general", r.read, n, len(r.record))
		case err != nil:
			return Request{}, fmt.Errorf("record %d: %w", r.read, err)
		}
		// The format has no signature. But the next access is a request's number,
		// or a mark for none, and text or another layout is neither.
		if next := int64(binary.LittleEndian.Uint64(r.record[16:])); next < -2 || next >= 1<<48 && next != math.MaxInt64 {
			return Request{}, fmt.Errorf("record %d has its next access at %d: the trace is not oracle-general", r.read, next)
		}
		if size := binary.LittleEndian.Uint32(r.record[12:]); size > 0 {
			r.key = strconv.AppendUint(r.key[:0], binary.LittleEndian.Uint64(r.record[4:]), 10)
			return Request{Key: r.key, Size: int64(size)}, nil
		}
		r.empty.count++
	}
}
