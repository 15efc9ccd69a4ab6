package arena

import (
	"compress/gzip"
	"encoding/binary"
	"errors"
	"io"
	"reflect"
	"runtime"
	"strings"
	"time"

	"github.com/offheap/offheap/platform"
)

// WriteProfile writes a profile of off-heap memory to w, for go tool pprof. It
// divides the bytes of [Mapped] among the call stacks that mapped them, exactly
// and not by sampling. The sample types are:
//
//	inuse_objects   arenas
//	inuse_space     mapped bytes, touched or not; the default
//	resident_space  those of them that are in RAM, where [platform.Resident] tells
//
// Stacks start at the caller of this library, so a cache's bytes appear under
// the function that made the cache. One that was dropped without Close appears
// until it is collected.
func WriteProfile(w io.Writer) error {
	p := profile{strings: map[string]int64{}, locations: map[location]int64{}}
	_, err := platform.Resident(nil)
	p.hasResident = !errors.Is(err, errors.ErrUnsupported)
	p.writeHeader()
	for _, c := range ledger.list() {
		if c.bytes > 0 {
			p.writeSample(c)
		}
	}
	z := gzip.NewWriter(w)
	if _, err := z.Write(p.out); err != nil {
		return err
	}
	return z.Close()
}

// libraryPrefix starts the name of every function in this module's packages.
var libraryPrefix = strings.TrimSuffix(reflect.TypeFor[Arena]().PkgPath(), "arena")

// userFrames returns stack without the library's frames at its start.
func userFrames(stack []uintptr) []location {
	var user []location
	frames := runtime.CallersFrames(stack)
	for more := true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		own := strings.HasPrefix(f.Function, libraryPrefix) && !strings.HasSuffix(f.File, "_test.go")
		if user != nil || !own || !more {
			user = append(user, location{f.Function, f.File, f.Line})
		}
	}
	return user
}

type location struct {
	function, file string
	line           int
}

// A profile encodes the Profile message of profile.proto (github.com/google/pprof).
// Fields may come in any order, so strings and locations are written when first
// used. Each field's name in that file is beside its number.
type profile struct {
	out       message
	strings   map[string]int64
	locations map[location]int64

	hasResident bool
}

// mappingID names the one mapping, which tells pprof that the profile has its
// symbols already.
const mappingID = 1

func (p *profile) writeHeader() {
	p.intern("")                                  // must be string 0
	p.writeValueType(1, "inuse_objects", "count") // sample_type
	p.writeValueType(1, "inuse_space", "bytes")
	if p.hasResident {
		p.writeValueType(1, "resident_space", "bytes")
	}
	p.out.int(14, p.intern("inuse_space")) // default_sample_type
	p.writeValueType(11, "space", "bytes") // period_type, as in Go's heap profile
	p.out.int(12, 1)                       // period

	var mapping message
	mapping.int(1, mappingID) // id
	mapping.int(7, 1)         // has_functions
	mapping.int(8, 1)         // has_filenames
	mapping.int(9, 1)         // has_line_numbers

	p.out.bytes(3, mapping)             // mapping
	p.out.int(9, time.Now().UnixNano()) // time_nanos
}

func (p *profile) writeValueType(field uint64, name, unit string) {
	var valueType message
	valueType.int(1, p.intern(name)) // type
	valueType.int(2, p.intern(unit)) // unit
	p.out.bytes(field, valueType)
}

func (p *profile) writeSample(c account) {
	var sample message
	for _, l := range userFrames(c.stack) {
		sample.int(1, p.locate(l)) // location_id
	}
	sample.int(2, 1)              // value: inuse_objects
	sample.int(2, int64(c.bytes)) // value: inuse_space
	if p.hasResident {
		// This fails, without a fault, if the arena has been closed meanwhile.
		resident, _ := platform.Resident(c.mem)
		sample.int(2, int64(min(resident, c.bytes))) // value: resident_space
	}
	p.out.bytes(2, sample) // sample
}

// intern returns the index of s in the string table.
func (p *profile) intern(s string) int64 {
	i, ok := p.strings[s]
	if !ok {
		i = int64(len(p.strings))
		p.strings[s] = i
		p.out.bytes(6, []byte(s)) // string_table
	}
	return i
}

// locate returns the id of l, which is also that of its function.
func (p *profile) locate(l location) int64 {
	if id, ok := p.locations[l]; ok {
		return id
	}
	id := int64(len(p.locations) + 1)
	p.locations[l] = id

	var function, line, loc message
	function.int(1, id)                   // id
	function.int(2, p.intern(l.function)) // name
	function.int(4, p.intern(l.file))     // filename
	p.out.bytes(5, function)              // function

	line.int(1, id)            // function_id
	line.int(2, int64(l.line)) // line

	loc.int(1, id)        // id
	loc.int(2, mappingID) // mapping_id
	loc.bytes(4, line)    // line
	p.out.bytes(4, loc)   // location
	return id
}

// A message is an encoded protocol buffer. Each field starts with the varint
// | number | wire type:3 |.
type message []byte

func (m *message) int(field uint64, v int64) {
	const varint = 0
	*m = binary.AppendUvarint(binary.AppendUvarint(*m, field<<3|varint), uint64(v))
}

func (m *message) bytes(field uint64, b []byte) {
	const delimited = 2
	*m = append(binary.AppendUvarint(binary.AppendUvarint(*m, field<<3|delimited), uint64(len(b))), b...)
}
