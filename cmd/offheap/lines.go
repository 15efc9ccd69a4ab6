package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
)

// eachLine calls f with each line of standard input that is not empty.
func eachLine(stdin io.Reader, maxLineBytes int, f func(string) error) error {
	lines := bufio.NewScanner(stdin)
	lines.Buffer(nil, maxLineBytes)
	n := 1
	for ; lines.Scan(); n++ {
		line := strings.TrimPrefix(lines.Text(), "\uFEFF")
		if strings.ContainsAny(line, "\x00\r") {
			return fmt.Errorf("standard input: line %d: keys must be UTF-8 text (not UTF-16) in lines that end in LF or CRLF", n)
		}
		if line == "" {
			continue
		}
		if err := f(line); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("standard input: line %d is over the limit of %v", n, byteSize(maxLineBytes))
	}
	return lines.Err()
}
