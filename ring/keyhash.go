package ring

import (
	"crypto/md5"
	"encoding/binary"
	"math"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// A KeyHash is a value of twemproxy's "hash" setting, or SourceAddress for HAProxy.
// Zero means the scheme's default, which for Twemproxy is FNV1a64.
//
// Twemproxy's follow it as built for x86, where the FNV hashes, OneAtATime and
// Hsieh count bytes from 0x80 up as negative. Its builds for Arm Linux differ there.
type KeyHash uint8

// The key hashes, with twemproxy's names for them.
const (
	MD5        KeyHash = iota + 1 // md5
	FNV1a64                       // fnv1a_64
	OneAtATime                    // one_at_a_time
	CRC16                         // crc16
	CRC32                         // crc32, which has 15 bits, so that one node usually gets every key
	CRC32a                        // crc32a, the whole CRC-32
	FNV164                        // fnv1_64
	FNV132                        // fnv1_32
	FNV1a32                       // fnv1a_32
	Hsieh                         // hsieh
	Murmur                        // murmur
	Jenkins                       // jenkins

	// SourceAddress, or "source", is HAProxy's "balance source", and is for that
	// scheme alone. A key is the client's IP address as text, with or without a
	// port, such as an http.Request's RemoteAddr. Any other key gets a node too.
	SourceAddress
)

var keyHashes = [...]struct {
	name      string
	algorithm algorithm
}{
	0:          {name: "default"},
	MD5:        {"md5", byMD5},
	FNV1a64:    {"fnv1a_64", byFNV1a64},
	OneAtATime: {"one_at_a_time", byOneAtATime},
	CRC16:      {"crc16", byCRC16},
	CRC32:      {"crc32", byShortCRC},
	CRC32a:     {"crc32a", byCRC32},
	FNV164:     {"fnv1_64", byFNV164},
	FNV132:     {"fnv1_32", byFNV132},
	FNV1a32:    {"fnv1a_32", byFNV1a32},
	Hsieh:      {"hsieh", byHsieh},
	Murmur:     {"murmur", byMurmur},
	Jenkins:    {"jenkins", byJenkins},

	SourceAddress: {"source", bySourceAddress},
}

var keyHashNames = func() (names []string) {
	for _, h := range keyHashes {
		names = append(names, h.name)
	}
	return names
}()

// String returns the program's name for the hash, or "default" for zero.
func (h KeyHash) String() string { return enumString("KeyHash", keyHashNames, h) }

// MarshalText returns the same text as String.
func (h KeyHash) MarshalText() ([]byte, error) { return enumText("key hash", keyHashNames, h) }

// UnmarshalText accepts the text of String in any letter case.
func (h *KeyHash) UnmarshalText(text []byte) error {
	return parseEnum("key hash", keyHashNames, h, text)
}

// setting returns what a scheme needs to take h.
func (h KeyHash) setting() setting {
	if h == SourceAddress {
		return hasSourceAddress
	}
	return hasKeyHash
}

// An algorithm is a hash function for keys. Its values are part of fingerprints.
// It is a number and not a func, because a key that is passed to a func value
// escapes to the heap.
type algorithm uint8

const (
	byXXH64 algorithm = iota
	byCRC32
	byMD5
	byFNV1a64
	bySDBM
	byOneAtATime
	byCRC16
	byShortCRC
	byFNV164
	byFNV132
	byFNV1a32
	byHsieh
	byMurmur
	byJenkins
	bySourceAddress
)

// A hasher places keys on the circle. The zero hasher is Native's, without a tag.
type hasher struct {
	algorithm      algorithm
	emptyKeyIsZero bool
	tag            string

	// plain says that position is the XXH64 of the whole key, which hot paths then
	// call directly.
	plain bool
}

func newHasher(o Options) hasher {
	p := o.placement()
	h := hasher{algorithm: p.keyHash, emptyKeyIsZero: p.emptyKeyIsZero, tag: o.HashTag}
	if o.KeyHash != 0 {
		h.algorithm = keyHashes[o.KeyHash].algorithm
	}
	h.plain = h.algorithm == byXXH64 && h.tag == ""
	return h
}

// position returns the place of key on a circle of 64 bits. A hash of 32 bits is
// the high half, and only a scheme with 64-bit points looks at the low one.
func (h *hasher) position(key string) uint64 {
	if h.tag != "" {
		key = h.tagged(key)
	}
	if key == "" && h.emptyKeyIsZero {
		return 0
	}
	var hash uint32
	switch h.algorithm {
	case byXXH64:
		return xxhash.Sum64String(key)
	case byCRC32:
		hash = checksum(key)
	case byMD5:
		sum := md5.Sum(bytesOf(key))
		hash = binary.LittleEndian.Uint32(sum[:])
	case byFNV1a64:
		hash = fnv1a(key, fnv64Basis, fnv64Prime)
	case bySDBM:
		hash = sdbm(key)
	case byOneAtATime:
		hash = oneAtATime(key)
	case byCRC16:
		hash = crc16(key)
	case byShortCRC:
		hash = shortCRC(key)
	case byFNV164:
		hash = fnv1(key, fnv64Basis, fnv64Prime)
	case byFNV132:
		hash = fnv1(key, fnv32Basis, fnv32Prime)
	case byFNV1a32:
		hash = fnv1a(key, fnv32Basis, fnv32Prime)
	case byHsieh:
		hash = hsieh(bytesOf(key))
	case byMurmur:
		hash = murmur(bytesOf(key))
	case byJenkins:
		hash = jenkins(bytesOf(key))
	case bySourceAddress:
		hash = sourceAddress(key)
	}
	return uint64(hash) << 32
}

// lastPosition returns the end of the part of the circle that keys can reach.
func (h *hasher) lastPosition() uint64 {
	if h.algorithm == byShortCRC {
		return 1<<(32+shortCRCBits) - 1
	}
	return math.MaxUint64
}

// tagged returns the part of key between the bytes of the tag, or else all of it.
func (h *hasher) tagged(key string) string {
	if start := strings.IndexByte(key, h.tag[0]) + 1; start > 0 {
		if n := strings.IndexByte(key[start:], h.tag[1]); n > 0 {
			return key[start : start+n]
		}
	}
	return key
}
