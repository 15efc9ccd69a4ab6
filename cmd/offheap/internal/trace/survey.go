package trace

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// maxListed is how many columns a message shows.
const maxListed = 40

// The headings that leave no doubt of what their column holds, the best first. A
// plain "host" is not among them, since it can be the client's.
var (
	keyHeadings = strings.Fields(`cache_key key request_uri url uri request.uri request.url RequestPath ClientRequestURI
		cs-uri cs-uri-stem path object obj_id object_id block lbn lba`)
	hostHeadings = strings.Fields(`request.host RequestHost ClientRequestHost authority cs-host x-host-header http_host vhost`)
	sizeHeadings = strings.Fields(`size bytes obj_size object_size value_size length DownstreamContentSize EdgeResponseBytes
		body_bytes_sent bytes_sent sc-bytes`)
)

// A survey is the first rows of a trace, from which to tell the user its columns.
type survey struct {
	names []string   // nil if there is no header
	rows  [][]string // each has a cell for each column
}

// advice offers flags where the headings justify them, and otherwise shows the
// columns. What a cell looks like justifies nothing: a host's name and a client's
// address look like keys, and would hit every time.
func (s survey) advice() string {
	const name = "name them with -key, -size, -time, -ttl and -op"
	if flags := s.flags(); flags != "" {
		return name + ", as in " + flags
	}
	if len(s.rows) == 0 {
		return name
	}
	var columns []string
	for i := range min(len(s.rows[0]), maxListed) {
		label := strconv.Itoa(i + 1)
		if s.names != nil {
			label = fmt.Sprintf("%.40q", s.names[i])
		}
		example := cmp.Or(s.rows[min(1, len(s.rows)-1)][i], s.rows[0][i]) // the first could be a header
		columns = append(columns, fmt.Sprintf("%s %.30q (%d)", label, example, s.distinct(i)))
	}
	return fmt.Sprintf("%s; here is each, with a value and the number of distinct values in the first rows: %s", name, strings.Join(columns, ", "))
}

// flags returns "" if no heading is that of a key.
func (s survey) flags() string {
	key := findHeading(s.names, keyHeadings...)
	if key < 0 {
		return ""
	}
	parts := []int{findHeading(s.names, hostHeadings...), key}
	if key == findHeading(s.names, "cs-uri-stem") {
		parts = append(parts, findHeading(s.names, "cs-uri-query"))
	}
	var names []string
	for _, i := range parts {
		if i == key || i >= 0 && s.distinct(i) > 1 {
			names = append(names, headingOf(s.names[i]))
		}
	}
	flags := "-key " + strings.Join(names, ",")
	if size := findHeading(s.names, sizeHeadings...); size >= 0 {
		flags += " -size " + headingOf(s.names[size])
	}
	if op := findHeading(s.names, "op", "operation"); op >= 0 && most(s.rows, func(row []string) bool { _, err := parseOp(row[op]); return err == nil }) {
		flags += " -op " + headingOf(s.names[op])
	}
	return flags
}

// distinct returns how many values a column has, besides the empty one.
func (s survey) distinct(column int) int {
	var values []string
	for _, row := range s.rows {
		if row[column] != "" {
			values = append(values, row[column])
		}
	}
	slices.Sort(values)
	return len(slices.Compact(values))
}
