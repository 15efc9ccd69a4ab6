package wire

import (
	"encoding/binary"
	"errors"
)

// A stored value is one or more frames, each for a different schema, newest first.
//
//	0         1                    8                    12
//	| version | hash of the schema | length of the body | body |
//	|<------------ tag ----------->|
//
// Later versions of the body keep this header, so that they can lie beside this one.
const (
	version     = 0xB1 // which begins no UTF-8, and so no JSON
	lastVersion = 0xBF
	tagBytes    = 8
	headerBytes = tagBytes + 4
	maxFrames   = 4
)

func tagOf(schemaHash uint64) uint64 { return schemaHash<<8 | version }

var (
	// ErrOtherSchema is for bytes that are whole frames, none of them the reader's.
	ErrOtherSchema = errors.New("the value was stored for a type with other fields")

	errNotFrames = errors.New("the bytes were not stored by Struct")
)

// frameBytes returns the length of data's first frame, or zero if it has none.
func frameBytes(data []byte) int {
	if len(data) < headerBytes || data[0]-version > lastVersion-version {
		return 0
	}
	if n := binary.LittleEndian.Uint32(data[tagBytes:]); uint(n) <= uint(len(data)-headerBytes) {
		return headerBytes + int(n)
	}
	return 0
}

// onlyBody is findBody for the usual case, that data is one frame. It is small enough to inline.
func onlyBody(data []byte, tag uint64) ([]byte, bool) {
	if len(data) <= headerBytes {
		return nil, false
	}
	body := data[headerBytes:]
	return body, binary.LittleEndian.Uint64(data) == tag && uint(binary.LittleEndian.Uint32(data[tagBytes:])) == uint(len(body))
}

// findBody returns the body of the first frame that has a tag.
func findBody(data []byte, tag uint64) ([]byte, error) {
	for {
		end := frameBytes(data)
		switch {
		case end == 0:
			return nil, errNotFrames
		case binary.LittleEndian.Uint64(data) == tag:
			return data[headerBytes:end], nil
		case end == len(data):
			return nil, ErrOtherSchema
		}
		data = data[end:]
	}
}

// Beside returns the frame that has been loaded, followed by as many of the stored ones as are
// allowed and fit in limit bytes. If a user's codec has wrapped the frames, it returns only loaded.
func Beside(loaded, stored []byte, limit int) []byte {
	if end := frameBytes(loaded); end != len(loaded) || end == 0 {
		return loaded
	}
	kept := 0
	for range maxFrames - 1 {
		end := frameBytes(stored[kept:])
		if len(loaded)+kept+end > limit {
			break
		}
		kept += end
	}
	return append(loaded[:len(loaded):len(loaded)], stored[:kept]...)
}
