package wire

import (
	"encoding/binary"
	"errors"
)

// A stored value is one or more frames, each for a different schema, newest first.
//
//	| version:1 | hash of the schema:8 | length of the body: varint | body |
//
// Later versions of the body keep this header, so that they can lie beside this one.
const (
	version     = 0xB1 // which begins no UTF-8, and so no JSON
	lastVersion = 0xBF
	tagBytes    = 9 // the version and the hash
	maxFrames   = 4
)

var (
	// ErrOtherSchema is for bytes that are whole frames, none of them the reader's.
	ErrOtherSchema = errors.New("the value was stored for a type with other fields")

	errNotFrames = errors.New("the bytes were not stored by Struct")
)

// cutFrame returns the length of data's first frame, and where its body begins. Both are
// zero if there is none.
func cutFrame(data []byte) (body, end int) {
	if len(data) <= tagBytes || data[0] < version || data[0] > lastVersion {
		return 0, 0
	}
	n, size := uint64(data[tagBytes]), 1
	if n >= 0x80 {
		n, size = binary.Uvarint(data[tagBytes:])
	}
	if body = tagBytes + size; size <= 0 || n > uint64(len(data)-body) {
		return 0, 0
	}
	return body, body + int(n)
}

// findBody returns the body for a schema.
func findBody(data []byte, schema uint64) (found []byte, err error) {
	for err = ErrOtherSchema; ; {
		body, end := cutFrame(data)
		if end == 0 {
			return nil, errNotFrames
		}
		if err != nil && data[0] == version && binary.LittleEndian.Uint64(data[1:]) == schema {
			found, err = data[body:end], nil
		}
		if data = data[end:]; len(data) == 0 {
			return found, err
		}
	}
}

// Beside returns the frame that has been loaded, followed by as many of the stored ones as are
// allowed and fit in limit bytes. If a user's codec has wrapped the frames, it returns only loaded.
func Beside(loaded, stored []byte, limit int) []byte {
	if _, end := cutFrame(loaded); end != len(loaded) || end == 0 {
		return loaded
	}
	kept := 0
	for range maxFrames - 1 {
		_, end := cutFrame(stored[kept:])
		if len(loaded)+kept+end > limit {
			break
		}
		kept += end
	}
	return append(loaded[:len(loaded):len(loaded)], stored[:kept]...)
}
