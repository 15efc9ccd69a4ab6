package keys

import (
	"encoding/binary"
	"reflect"
	"strings"
)

// A string ends with a mark and does not begin with its length, so that prefixes stay prefixes.
const stringEnd, escapedZero = "\x00\x00", "\x00\xff"

func (l *layout) append(b []byte, key place) []byte {
	b = append(b, l.prefix...)
	for i := range l.parts {
		p := &l.parts[i]
		switch at := key.plus(p.offset); p.kind {
		case reflect.String:
			b = append(appendEscaped(b, *at.string()), stringEnd...)
		case reflect.Array:
			b = append(b, at.bytes(p.size)...)
		default:
			bits := at.load(p.size)
			if p.kind == reflect.Int {
				bits = uint64(int32(bits))
			} else if p.kind == reflect.Float64 && bits == 1<<(8*p.size-1) { // -0 equals 0
				bits = 0
			}
			b = binary.LittleEndian.AppendUint64(b, bits)[:len(b)+int(p.stored)]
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

// decode reads a key's parts, and reports whether text had enough for them. It checks no more than that.
func (l *layout) decode(text string, key place) bool {
	for _, p := range l.parts {
		switch at := key.plus(p.offset); {
		case p.kind == reflect.String:
			escaped, rest, ok := strings.Cut(text, stringEnd)
			if !ok {
				return false
			}
			*at.string(), text = strings.ReplaceAll(escaped, escapedZero, "\x00"), rest
		case len(text) < int(p.stored):
			return false
		case p.kind == reflect.Array:
			text = text[copy(at.bytes(p.size), text):]
		default:
			var word [8]byte
			text = text[copy(word[:p.stored], text):]
			bits := binary.LittleEndian.Uint64(word[:])
			if p.kind == reflect.Bool {
				bits = min(bits, 1)
			}
			at.store(p.size, bits)
		}
	}
	return true
}
