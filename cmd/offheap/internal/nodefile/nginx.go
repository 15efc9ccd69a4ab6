package nodefile

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
)

const maxDepth = 10_000 // of nested blocks

// blockOpening matches the start of a block, which no list has.
var blockOpening = regexp.MustCompile(`^(upstream|http|stream|events|server)\b[^,;{}#\n]*(#.*)?\s*\{`)

func isNginx(text string) bool {
	text = text[:strings.LastIndexByte(text, '{')+1]
	for text != "" {
		text = strings.TrimLeft(text, " \t\n")
		if blockOpening.MatchString(text) {
			return true
		}
		_, text, _ = strings.Cut(text, "\n")
	}
	return false
}

// methods has the directives that choose how an upstream is balanced, and whether
// a backup server may follow each.
var methods = map[string]bool{"hash": false, "ip_hash": false, "random": false, "least_conn": true, "least_time": true}

// An upstream is one upstream block.
type upstream struct {
	name string
	line int
	body []directive
}

// readNginx reads the servers of the upstream called want.
func (f *File) readNginx(text, want string) error {
	all, err := findUpstreams(text)
	if err != nil {
		return err
	}
	if len(all) == 0 {
		return errors.New("the nginx configuration has no upstream block (included files are not read)")
	}
	u, err := choose(all, "upstream", want, func(u upstream) (string, int, bool) { return u.name, u.line, strings.EqualFold(u.name, want) })
	if err != nil {
		return err
	}
	var method directive // the latest, which is the one that nginx uses
	for _, d := range u.body {
		if _, ok := methods[d.words[0]]; ok {
			if method.words != nil {
				f.note(d.line, "%s replaces the %s on line %d: in nginx the later method wins", d.words[0], method.words[0], method.line)
			}
			method = d
		}
		switch d.words[0] {
		case "server":
			if err := f.addServer(d, method); err != nil {
				return err
			}
		case "hash":
			if len(d.words) > 3 {
				return errorAt(d.line, "hash has too many parameters: is a semicolon missing?")
			}
		case "include", "state":
			return errorAt(d.line, "%s is not followed: put that file's server lines in its place", d.words[0])
		default:
			// Modules add directives, so an unknown one is no error. But one
			// that lacks its semicolon would swallow a server.
			if slices.ContainsFunc(d.words, func(w string) bool { return strings.EqualFold(w, "server") }) {
				return errorAt(d.line, "%q is not a server line: check its letter case and its semicolon", d.words[0])
			}
		}
	}
	if len(method.words) != 3 || method.words[0] != "hash" || method.words[2] != "consistent" {
		f.note(u.line, `upstream %q has no "hash KEY consistent" in force, so nginx does not route it by this ring`, u.name)
	}
	return nil
}

// A block is one that has been opened.
type block struct {
	name string
	line int
}

// findUpstreams returns the upstream blocks at the top of the file or directly
// inside http or stream. Elsewhere, as in a map, the word is only data.
func findUpstreams(text string) ([]upstream, error) {
	var all []upstream
	var open []block
	kept := 0       // upstreams and their directives
	inUpstream := 0 // the depth of the open upstream's body, or 0
	for s := (scanner{text: text, line: 1}); ; {
		d, err := s.next()
		switch {
		case err == io.EOF && len(open) > 0:
			last := open[len(open)-1]
			return nil, errorAt(last.line, "the block %q is never closed", last.name)
		case err == io.EOF:
			return all, nil
		case err != nil:
			return nil, err
		case d.end == '}':
			if len(open) == 0 {
				return nil, errorAt(d.line, `"}" closes no block`)
			}
			if len(open) == inUpstream {
				inUpstream = 0
			}
			open = open[:len(open)-1]
		case d.end == '{':
			top := len(open) == 0 || len(open) == 1 && (open[0].name == "http" || open[0].name == "stream")
			if open = append(open, block{d.words[0], d.line}); len(open) > maxDepth {
				return nil, errorAt(d.line, "blocks are nested over the limit of %d deep", maxDepth)
			}
			if top && d.words[0] == "upstream" {
				if len(d.words) != 2 {
					return nil, errorAt(d.line, "upstream takes one name")
				}
				all = append(all, upstream{name: d.words[1], line: d.line})
				inUpstream = len(open)
				kept++
			}
		case inUpstream > 0 && len(open) == inUpstream:
			u := &all[len(all)-1]
			u.body = append(u.body, d)
			kept++
		}
		if kept > maxItems {
			return nil, errorAt(d.line, "the upstreams are over the limit of %d directives", maxItems)
		}
	}
}

// addServer reads a server line that comes after method, if that has any words.
func (f *File) addServer(d, method directive) error {
	if len(d.words) < 2 {
		return errorAt(d.line, "server has no address")
	}
	n := Node{Name: d.words[1], Weight: 1, Line: d.line}
	backup := false
	for _, word := range d.words[2:] {
		key, value, hasValue := strings.Cut(word, "=")
		switch {
		case key == "weight":
			if err := n.setWeight(value); err != nil {
				return err
			}
		case word == "down":
			n.Down = true
		case word == "backup":
			backup = true
		case word == "resolve" || word == "drain":
			f.note(d.line, "%q is read as a plain server, without %q", n.Name, word)
		case hasValue && slices.Contains([]string{"max_conns", "max_fails", "fail_timeout", "slow_start", "route", "service", "sid"}, key):
		case word == "server":
			return errorAt(d.line, "server %q has no semicolon", n.Name)
		default:
			return errorAt(d.line, "server %q has an unknown parameter, %q", n.Name, word)
		}
	}
	switch {
	case !backup:
		f.Nodes = append(f.Nodes, n)
	case method.words != nil && !methods[method.words[0]]:
		f.note(d.line, "nginx refuses this configuration: %s does not support backup; %q is left off the ring here", method.words[0], n.Name)
	default:
		f.note(d.line, "%q is a backup, which nginx leaves off the ring", n.Name)
	}
	return nil
}
