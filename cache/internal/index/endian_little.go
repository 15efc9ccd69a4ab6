//go:build !(mips || mips64 || ppc64 || s390x)

package index

// low is where a word has its lowest byte.
const low = 0
