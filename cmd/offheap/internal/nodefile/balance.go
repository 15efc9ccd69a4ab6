package nodefile

import (
	"slices"
	"strconv"
	"strings"
)

// A Balance is HAProxy's directive of that name, which says what part of a request
// is the key. The zero Balance takes a key as it is.
type Balance struct {
	method, arguments string

	// These are for "uri". A limit of 0 is none.
	whole, pathOnly bool
	length, depth   int
}

func (b *Balance) set(d directive) error {
	if len(d.words) < 2 {
		*b = Balance{}
		return nil
	}
	*b = Balance{method: d.words[1]}
	if b.method != "uri" {
		b.arguments = strings.Join(d.words[2:], " ")
		return nil
	}
	limits := map[string]*int{"len": &b.length, "depth": &b.depth}
	for words := d.words[2:]; len(words) > 0; words = words[1:] {
		switch limit := limits[words[0]]; {
		case words[0] == "whole":
			b.whole = true
		case words[0] == "path-only":
			b.pathOnly = true
		case limit != nil && len(words) > 1 && isDigits(words[1]):
			words = words[1:]
			*limit, _ = strconv.Atoi(words[0]) // too large a number gives the largest
		default:
			return errorAt(d.line, "balance uri takes whole, path-only, len N and depth N, but has %q", words[0])
		}
	}
	return nil
}

func (b Balance) hashes() bool {
	method, _, _ := strings.Cut(b.method, "(")
	return slices.Contains([]string{"uri", "url_param", "hdr", "source", "hash", "rdp-cookie"}, method)
}

// BySource reports whether the key is the client's address.
func (b Balance) BySource() bool { return b.method == "source" }

// Conflicts reports whether b and other both hash, but not the same thing.
func (b Balance) Conflicts(other Balance) bool { return b.hashes() && other.hashes() && b != other }

// Key returns the part of a URI that "balance uri" hashes. Under any other method,
// text is the key already.
func (b Balance) Key(text string) string {
	if b.method != "uri" {
		return text
	}
	if _, rest, absolute := strings.Cut(text, "://"); b.pathOnly && absolute && text[0] != '/' {
		if i := strings.IndexByte(rest, '/'); i >= 0 {
			text = rest[i:]
		}
	}
	if b.length > 0 {
		text = text[:min(b.length, len(text))]
	}
	slashes := 0
	for i := range len(text) {
		if text[i] == '/' {
			slashes++
		}
		if text[i] == '?' && !b.whole || b.depth > 0 && slashes > b.depth {
			return text[:i]
		}
	}
	return text
}
