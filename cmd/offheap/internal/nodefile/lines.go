package nodefile

import (
	"fmt"
	"iter"
	"strings"
)

// contentLines yields the lines that say something, with their numbers from 1.
func contentLines(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		n := 0
		for line := range strings.SplitSeq(text, "\n") {
			if n++; hasContent(line) && !yield(n, line) {
				return
			}
		}
	}
}

// hasContent is false of an empty line, a comment, a spreadsheet's "sep=;" and a
// Markdown fence.
func hasContent(line string) bool {
	line = strings.TrimLeft(line, " \t\f")
	return line != "" && line[0] != '#' && !strings.HasPrefix(line, "sep=") && !strings.HasPrefix(line, "```")
}

// withoutComment cuts a line at the first # that follows a blank.
func withoutComment(line string) string {
	for i := 1; i < len(line); i++ {
		if line[i] == '#' && isBlank(line[i-1]) {
			return line[:i-1]
		}
	}
	return line
}

// checkLength refuses too long a list before any work is spent on it.
func checkLength(text string) error {
	lines := 0
	for range contentLines(text) {
		if lines++; lines > maxItems {
			return fmt.Errorf("the list is over the limit of %d lines", maxItems)
		}
	}
	return nil
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' }

func isDigits(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

func isState(s string) bool { return strings.EqualFold(s, "down") || strings.EqualFold(s, "up") }
