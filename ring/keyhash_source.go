package ring

import (
	"math/bits"
	"strings"
)

// sourceAddress is the hash of HAProxy's "balance source": the XOR of the 32-bit
// words of an IP address, mixed. It reads the text itself, because a key that is
// passed to net/netip escapes to the heap, under every scheme.
func sourceAddress(key string) uint32 {
	if rest, bracketed := strings.CutPrefix(key, "["); bracketed {
		key, _, _ = strings.Cut(rest, "]")
	} else if strings.Count(key, ":") == 1 {
		key, _, _ = strings.Cut(key, ":")
	}
	key, _, _ = strings.Cut(key, "%")
	head, tail, _ := strings.Cut(key, "::")
	high, groups := foldGroups(head)
	low, _ := foldGroups(tail)
	// The head begins a word, and the tail ends one.
	return avalanche(bits.RotateLeft32(high, 16*groups) ^ low)
}

// foldGroups returns the XOR of the words of a run of 16-bit groups, taking the last
// group to end a word, and how many groups there are. A dotted quad is two.
func foldGroups(s string) (fold uint32, groups int) {
	for s != "" {
		var group string
		group, s, _ = strings.Cut(s, ":")
		if strings.Contains(group, ".") {
			var word uint32
			for group != "" {
				var octet string
				octet, group, _ = strings.Cut(group, ".")
				word = word<<8 + digitsValue(octet, 10)
			}
			fold, groups = fold^word, groups+2
		} else {
			fold, groups = bits.RotateLeft32(fold, 16)^digitsValue(group, 16), groups+1
		}
	}
	return fold, groups
}

// digitsValue reads a number in a base of up to 16. Other text gives some number too.
func digitsValue(digits string, base uint32) (n uint32) {
	for i := range len(digits) {
		c := digits[i]
		if c > '9' {
			c += 9 // so that 'a' and 'A' end in the four bits of 10
		}
		n = n*base + uint32(c&15)
	}
	return n
}
