package main

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxEscapedKeyBytes has room for a line of the longest key, with every byte as \xff.
const maxEscapedKeyBytes = 4 << 16

// escape returns any bytes as one line that is safe to print. Text that reads as
// itself, also as an argument, stays as it is. The rest is quoted as in Go.
func escape(s string) string {
	unprintable := func(r rune) bool { return !strconv.IsPrint(r) }
	if s == "" || s[0] == '"' || s[0] == '-' || s != strings.TrimSpace(s) || !utf8.ValidString(s) || strings.ContainsFunc(s, unprintable) {
		return strconv.Quote(s)
	}
	return s
}

// unescape undoes escape.
func unescape(s string) (string, error) {
	if !strings.HasPrefix(s, `"`) {
		return s, nil
	}
	plain, err := strconv.Unquote(s)
	if err != nil || !utf8.ValidString(s) { // Unquote would replace the bad bytes
		return "", fmt.Errorf(`a key that begins with " must be quoted as in Go, as in %s`, strconv.Quote(s))
	}
	return plain, nil
}
