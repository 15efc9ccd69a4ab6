package nodefile

import (
	"io"
	"regexp"
	"strings"
)

// A directive is the words of an nginx configuration up to a ';', '{' or '}',
// or those of one line of HAProxy's.
type directive struct {
	words []string // none before '}', otherwise at least one
	end   byte
	line  int
}

// A scanner splits an nginx configuration into directives.
type scanner struct {
	text string // what is left
	line int
}

// maxWords bounds one directive. Long lists of server names are far below it.
const maxWords = 1 << 20

var (
	unescape = strings.NewReplacer(`\"`, `"`, `\'`, `'`, `\\`, `\`, `\t`, "\t", `\r`, "\r", `\n`, "\n")

	// luaToken matches a brace of Lua code, or a comment or string, which may hide one.
	luaToken = regexp.MustCompile(`(?s:(?:--)?\[=*\[.*?(?:\]=*\]|$))|--.*|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?|[{}]`)
)

// skipSpace moves past white space and comments.
func (s *scanner) skipSpace() {
	for {
		s.take(len(s.text) - len(strings.TrimLeft(s.text, " \t\n")))
		if !strings.HasPrefix(s.text, "#") {
			return
		}
		comment, _, _ := strings.Cut(s.text, "\n")
		s.take(len(comment))
	}
}

// word consumes a word by nginx's rules: '#', '}' and quotes are special only at
// its start; a backslash protects the next character; and so does '$' a '{'.
func (s *scanner) word() (string, error) {
	start, stops := 0, " \t\n;{"
	if quote := s.text[:1]; quote == `"` || quote == "'" {
		start, stops = 1, quote
	}
	end, escaped := start, false
	for ; end < len(s.text) && strings.IndexByte(stops, s.text[end]) < 0; end++ {
		if end+1 < len(s.text) && (s.text[end] == '\\' || s.text[end:end+2] == "${") {
			end, escaped = end+1, true
		}
	}
	if end+start > len(s.text) {
		return "", errorAt(s.line, "a quotation is never closed")
	}
	word := s.take(end + start)[start:end]
	if escaped {
		word = unescape.Replace(word)
	}
	return word, nil
}

// take consumes and returns the next n bytes.
func (s *scanner) take(n int) string {
	taken := s.text[:n]
	s.text = s.text[n:]
	s.line += strings.Count(taken, "\n")
	return taken
}

// next returns the next directive, or io.EOF.
func (s *scanner) next() (directive, error) {
	var d directive
	for {
		s.skipSpace()
		if d.words == nil {
			d.line = s.line
		}
		if s.text == "" && d.words == nil {
			return d, io.EOF
		}
		if d.words != nil && (s.text == "" || s.text[0] == '}') {
			return d, errorAt(d.line, "%q has no semicolon", d.words[0])
		}
		switch c := s.text[0]; c {
		case ';', '{', '}':
			if d.words == nil && c != '}' {
				return d, errorAt(d.line, "unexpected %q", s.text[:1])
			}
			s.take(1)
			d.end = c
			if c == '{' && strings.HasSuffix(d.words[0], "_by_lua_block") {
				s.skipLua()
			}
			return d, nil
		default:
			word, err := s.word()
			if err != nil {
				return d, err
			}
			if d.words = append(d.words, word); len(d.words) > maxWords {
				return d, errorAt(d.line, "%q is over the limit of %d words: is a semicolon missing?", d.words[0], maxWords)
			}
		}
	}
}

// skipLua moves to the brace that closes a block of OpenResty's Lua code.
func (s *scanner) skipLua() {
	for depth := 1; ; {
		at := luaToken.FindStringIndex(s.text)
		if at == nil {
			s.take(len(s.text))
			return
		}
		s.take(at[0])
		switch s.text[0] {
		case '{':
			depth++
		case '}':
			if depth--; depth == 0 {
				return
			}
		}
		s.take(at[1] - at[0])
	}
}
