package keys

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"strings"
)

// A string ends with a mark and does not begin with its length, so that prefixes stay prefixes.
const stringEnd, escapedZero = "\x00\x00", "\x00\xff"

func (l *layout) append(b []byte, key place) []byte {
	b = append(b, l.prefix...)
	for _, p := range l.parts {
		switch at := key.plus(p.offset); p.kind {
		case reflect.String:
			b = append(appendEscaped(b, *at.string()), stringEnd...)
		case reflect.Array, reflect.Bool:
			b = append(b, at.bytes(p.size)...)
		case reflect.Int:
			unused := 64 - 8*p.size
			b = binary.AppendVarint(b, int64(at.load(p.size)<<unused)>>unused)
		case reflect.Uint:
			b = binary.AppendUvarint(b, at.load(p.size))
		case reflect.Float64:
			bits := at.load(p.size)
			if bits == 1<<(8*p.size-1) { // -0 equals 0
				bits = 0
			}
			b = binary.AppendUvarint(b, bits)
		}
	}
	return b
}

func appendEscaped(b []byte, text string) []byte {
	for {
		i := strings.IndexByte(text, 0)
		if i < 0 {
			return append(b, text...)
		}
		b, text = append(append(b, text[:i]...), escapedZero...), text[i+1:]
	}
}

// decode reads a key's parts, and reports whether b had enough for them. It checks no more than that.
func (l *layout) decode(b []byte, key place) bool {
	for _, p := range l.parts {
		n := 0
		switch at := key.plus(p.offset); {
		case p.kind == reflect.String:
			if text, _, ok := bytes.Cut(b, []byte(stringEnd)); ok {
				*at.string(), n = strings.ReplaceAll(string(text), escapedZero, "\x00"), len(text)+len(stringEnd)
			}
		case p.kind == reflect.Array:
			n = copy(at.bytes(p.size), b)
		case p.kind == reflect.Int:
			var v int64
			v, n = binary.Varint(b)
			at.store(p.size, uint64(v))
		default:
			var v uint64
			if v, n = binary.Uvarint(b); p.kind == reflect.Bool {
				v = min(v, 1)
			}
			at.store(p.size, v)
		}
		if n <= 0 {
			return false
		}
		b = b[n:]
	}
	return true
}
