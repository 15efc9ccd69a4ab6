package trace

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A jsonReader reads one object a line. Servers write their own messages among
// their requests, so a line that has no key is skipped.
type jsonReader struct {
	lines   lineReader
	key     []Column
	parser  recordParser
	keyless tally
}

const giveJSONLines = "a trace has one object a line, as jq -c . or jq -c '.[]' writes it"

// jsonOpening matches the start of an object, or of an array of them.
var jsonOpening = regexp.MustCompile(`^\s*(\{\s*("|$)|\[\s*(\{|$))`)

func isJSON(lines []string) bool {
	first := slices.IndexFunc(lines, func(line string) bool { return strings.TrimSpace(line) != "" })
	return first >= 0 && jsonOpening.MatchString(lines[first]) || len(objectsIn(lines)) > 0
}

// openJSON refuses a field that is in none of the first lines, which is likely a
// slip. Only a TTL may well come later.
func openJSON(in *bufio.Reader, lines []string, c Columns, note func(string)) (Source, error) {
	objects := objectsIn(lines)
	has := func(field Column) bool {
		return slices.ContainsFunc(objects, func(o object) bool { return o.find(string(field)) != nil })
	}
	key := c.Key.split(has)
	for _, field := range slices.Concat(key, []Column{c.Size, c.Time, c.Op}) {
		if field != "" && len(objects) > 0 && !has(field) {
			return nil, fmt.Errorf("no field %q is in the first lines, which have %s", field, quoteNames(surveyJSON(objects).names))
		}
	}
	if c.TTL != "" && !has(c.TTL) {
		note(fmt.Sprintf("no field %q is in the first lines", c.TTL))
	}
	return &jsonReader{
		lines:   newWideLineReader(in),
		key:     key,
		parser:  recordParser{columns: c},
		keyless: tally{note: note, what: fmt.Sprintf("lines without a field %q", c.Key)},
	}, nil
}

func (r *jsonReader) Next() (Request, error) {
	for {
		line, err := r.lines.next()
		if err != nil {
			return Request{}, r.keyless.finish(err)
		}
		if line[0] == '{' || jsonOpening.Match(line) {
			if err := r.fill(line); err != nil {
				return Request{}, atLine(r.lines.line, err)
			}
			if !r.parser.record.keyless() {
				req, err := r.parser.request()
				return req, atLine(r.lines.line, err)
			}
		}
		r.keyless.count++
	}
}

// fill gives the parser the record in a line.
func (r *jsonReader) fill(line []byte) (err error) {
	var o object
	if err := json.Unmarshal(line, &o); err != nil {
		if line[0] == '[' {
			return fmt.Errorf("this is a JSON array: %s", giveJSONLines)
		}
		return fmt.Errorf("not a JSON object (%w): %s", err, giveJSONLines)
	}
	text := func(field Column) string {
		if field == "" || err != nil {
			return ""
		}
		s, ok := scalar(o.find(string(field)))
		if !ok {
			err = fmt.Errorf("field %q has several values: name one, as in request.uri", field)
		}
		return s
	}
	c, record := &r.parser.columns, &r.parser.record
	record.key = record.key[:0]
	for _, field := range r.key {
		record.key = append(record.key, text(field))
	}
	word := func(field Column) string { return strings.TrimSpace(text(field)) }
	record.size, record.time, record.ttl, record.op = word(c.Size), word(c.Time), word(c.TTL), word(c.Op)
	return err
}

type object map[string]json.RawMessage

// asObject returns nil for any other text.
func asObject(text []byte) (o object) {
	if json.Unmarshal(text, &o) != nil {
		return nil
	}
	return o
}

func objectsIn(lines []string) (objects []object) {
	for _, line := range lines {
		if o := asObject([]byte(line)); len(o) > 0 {
			objects = append(objects, o)
		}
	}
	return objects
}

// find returns the value at a path, or nil. A dot may be part of a name, or lead
// into an object.
func (o object) find(path string) json.RawMessage {
	if value, ok := o[path]; ok || o == nil {
		return value
	}
	for i := range len(path) {
		if path[i] == '.' {
			if value := asObject(o.member(path[:i])).find(path[i+1:]); value != nil {
				return value
			}
		}
	}
	return o.member(path)
}

// member returns the value of a name: as it is written, or else in any letter case.
func (o object) member(name string) json.RawMessage {
	if value, ok := o[name]; ok {
		return value
	}
	least := ""
	for other := range o {
		if strings.EqualFold(other, name) && (least == "" || other < least) {
			least = other
		}
	}
	if least == "" {
		return nil
	}
	return o[least]
}

// scalar returns the text of a value, which is empty for none or null. A number
// keeps its digits. A list of one, as Caddy writes a header, is that one.
func scalar(value json.RawMessage) (text string, ok bool) {
	var list []json.RawMessage
	if bytes.HasPrefix(value, []byte("[")) && json.Unmarshal(value, &list) == nil && len(list) == 1 {
		value = list[0]
	}
	switch {
	case value == nil || string(value) == "null":
		return "", true
	case value[0] == '"':
		err := json.Unmarshal(value, &text)
		return text, err == nil
	}
	return string(value), value[0] != '{' && value[0] != '['
}

// surveyJSON returns the fields of the objects, from the shallowest in.
func surveyJSON(objects []object) (s survey) {
	const maxNames = 1000
	flat, names := make([]map[string]string, len(objects)), map[string]bool{}
	for i, o := range objects {
		flat[i] = map[string]string{}
		o.flatten("", flat[i])
		for name := range flat[i] {
			names[name] = true
		}
	}
	s.names = slices.Sorted(maps.Keys(names))
	slices.SortStableFunc(s.names, func(a, b string) int { return strings.Count(a, ".") - strings.Count(b, ".") })
	s.names = s.names[:min(len(s.names), maxNames)]
	for _, fields := range flat {
		row := make([]string, len(s.names))
		for i, name := range s.names {
			row[i] = fields[name]
		}
		s.rows = append(s.rows, row)
	}
	return s
}

// flatten adds o's values to fields, by their paths, as far as those are short.
func (o object) flatten(prefix string, fields map[string]string) {
	const maxPathBytes = 100
	for name, value := range o {
		path := prefix + name
		if len(path) > maxPathBytes {
			continue
		}
		if text, ok := scalar(value); ok {
			fields[path] = text
		} else {
			asObject(value).flatten(path+".", fields)
		}
	}
}
