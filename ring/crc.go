package ring

import (
	"encoding/binary"
	"hash/crc32"
)

// crcTables[k][b] is the CRC-32 state after byte b and k zero bytes.
var crcTables = func() (t [8]crc32.Table) {
	t[0] = *crc32.IEEETable
	for k := 1; k < len(t); k++ {
		for b, state := range t[k-1] {
			t[k][b] = t[0][byte(state)] ^ state>>8
		}
	}
	return t
}()

// crcWord returns the CRC-32 state after the four bytes of word, from a state of
// zero, and then zeros more zero bytes.
func crcWord(word uint32, zeros int) uint32 {
	t := (*[4]crc32.Table)(crcTables[zeros:])
	return t[3][byte(word)] ^ t[2][byte(word>>8)] ^ t[1][byte(word>>16)] ^ t[0][word>>24]
}

// checksum is crc32.ChecksumIEEE. Below the length at which that turns to the
// CPU's instructions, it spends much of its time in getting to the loop.
func checksum(key string) uint32 {
	const longKey = 64
	if len(key) >= longKey {
		return libraryChecksum(key)
	}
	b, state := bytesOf(key), ^uint32(0)
	for ; len(b) >= 8; b = b[8:] {
		state = crcWord(binary.LittleEndian.Uint32(b[4:]), 0) ^ crcWord(state^binary.LittleEndian.Uint32(b), 4)
	}
	if len(b) >= 4 {
		state, b = crcWord(state^binary.LittleEndian.Uint32(b), 0), b[4:]
	}
	for _, c := range b {
		state = crcTables[0][byte(state)^c] ^ state>>8
	}
	return ^state
}
