package nodefile

import (
	"strings"
)

// A serverLine is one of twemproxy's: "host:port:weight" or "/path:weight", and
// then perhaps a name. In its own files, it is an item of a YAML list.
type serverLine struct {
	address, weight, name string
	dashed, wellFormed    bool
}

func parseServerLine(line string) (s serverLine) {
	line = strings.TrimSpace(withoutComment(line))
	if len(line) > 1 && line[0] == '-' && isBlank(line[1]) {
		line, s.dashed = strings.TrimSpace(line[1:]), true
	}
	if n := len(line); n > 1 && line[0] == line[n-1] && (line[0] == '"' || line[0] == '\'') {
		line = line[1 : n-1]
	}
	if i := strings.IndexAny(line, " \t"); i >= 0 {
		line, s.name = line[:i], strings.TrimSpace(line[i:])
	}
	s.address, s.weight = cutLastColon(line)
	host, port := cutLastColon(s.address)
	s.wellFormed = isDigits(s.weight) && !strings.ContainsAny(s.name, " \t") &&
		(strings.HasPrefix(s.address, "/") || host != "" && isDigits(port))
	return s
}

func cutLastColon(s string) (before, after string) {
	if i := strings.LastIndexByte(s, ':'); i >= 0 {
		return s[:i], s[i+1:]
	}
	return s, ""
}

// findServerLine returns the number of the first line that can only be meant for
// twemproxy, or 0. An IPv6 address and its port have enough colons to pass for
// one, so those need a dash or a name that is no weight or state.
func findServerLine(text string) int {
	for n, line := range contentLines(text) {
		if !strings.Contains(line, ":") {
			continue
		}
		s := parseServerLine(line)
		named := s.name != "" && !isDigits(s.name) && !isState(s.name)
		if s.dashed || s.wellFormed && (strings.Count(s.address, ":") <= 1 || named) {
			return n
		}
	}
	return 0
}

// readTwemproxy reads the lines under one pool's "servers:".
func (f *File) readTwemproxy(text string) error {
	for n, line := range contentLines(text) {
		if start := strings.TrimSpace(withoutComment(line)); f.Nodes == nil && (start == "servers:" || start == "---") {
			continue
		}
		s := parseServerLine(line)
		if !s.wellFormed {
			return errorAt(n, `%q is not one of twemproxy's "servers:" lines, which are host:port:weight or /path:weight, and then perhaps a name`, strings.TrimSpace(line))
		}
		node := Node{Name: s.address, Alias: s.name, Line: n}
		if err := node.setWeight(s.weight); err != nil {
			return err
		}
		if isState(s.name) {
			f.note(n, "%q is the server's name, as twemproxy reads it; to mark a node down, use a list with the header name,weight,alias,down", s.name)
		}
		f.Nodes = append(f.Nodes, node)
	}
	return nil
}
