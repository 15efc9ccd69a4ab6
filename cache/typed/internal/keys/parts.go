package keys

import (
	"encoding/binary"
	"reflect"
	"strings"
)

// A part is a number, a bool or a string, or an array of bytes.
type part struct {
	// kind is the unsigned one of its size for an integer, except that an int, uint or uintptr of
	// 32 bits is Int or Uint, and is stored in 64.
	kind         reflect.Kind
	offset, size uintptr
}

func (p part) storedBytes() int {
	if p.kind == reflect.Int || p.kind == reflect.Uint {
		return 8
	}
	return int(p.size)
}

// A string ends with a mark and does not begin with its length, so that prefixes stay prefixes.
const stringEnd, escapedZero = "\x00\x00", "\x00\xff"

func (l *layout) append(b []byte, key place) []byte {
	b = append(b, l.prefix...)
	for i := range l.parts {
		p := &l.parts[i]
		switch at := key.plus(p.offset); p.kind {
		case reflect.Uint64:
			b = binary.LittleEndian.AppendUint64(b, at.load(8))
		case reflect.Uint32:
			b = binary.LittleEndian.AppendUint32(b, uint32(at.load(4)))
		case reflect.Uint16:
			b = binary.LittleEndian.AppendUint16(b, uint16(at.load(2)))
		case reflect.Uint8, reflect.Bool:
			b = append(b, uint8(at.load(1)))
		case reflect.Int:
			b = binary.LittleEndian.AppendUint64(b, uint64(int32(at.load(4))))
		case reflect.Uint:
			b = binary.LittleEndian.AppendUint64(b, at.load(4))
		case reflect.Float64:
			b = binary.LittleEndian.AppendUint64(b, withoutMinusZero(at.load(8), 1<<63))
		case reflect.Float32:
			b = binary.LittleEndian.AppendUint32(b, uint32(withoutMinusZero(at.load(4), 1<<31)))
		case reflect.String:
			b = append(appendEscaped(b, *at.string()), stringEnd...)
		case reflect.Array:
			b = append(b, at.bytes(p.size)...)
		}
	}
	return b
}

// withoutMinusZero gives a float's two zeros the same bits, since they are equal.
func withoutMinusZero(bits, sign uint64) uint64 {
	if bits == sign {
		return 0
	}
	return bits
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

func (l *layout) decode(stored string, key place) bool {
	text, ok := strings.CutPrefix(stored, l.prefix)
	// Bytes that append would not have written may have been read as a key that has others.
	var buf [128]byte
	return ok && l.decodeParts(text, key) && string(l.append(buf[:0], key)) == stored
}

// decodeParts reports whether text had enough for the parts. It checks no more than that.
func (l *layout) decodeParts(text string, key place) bool {
	for _, p := range l.parts {
		switch at := key.plus(p.offset); {
		case p.kind == reflect.String:
			escaped, rest, ok := strings.Cut(text, stringEnd)
			if !ok {
				return false
			}
			*at.string(), text = strings.ReplaceAll(escaped, escapedZero, "\x00"), rest
		case len(text) < p.storedBytes():
			return false
		case p.kind == reflect.Array:
			text = text[copy(at.bytes(p.size), text):]
		default:
			var word [8]byte
			text = text[copy(word[:p.storedBytes()], text):]
			bits := binary.LittleEndian.Uint64(word[:])
			if p.kind == reflect.Bool {
				bits = min(bits, 1)
			}
			at.store(p.size, bits)
		}
	}
	return true
}
