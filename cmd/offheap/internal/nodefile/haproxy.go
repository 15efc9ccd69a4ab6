package nodefile

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// This file finds a backend in HAProxy's configuration. backend.go reads it.

var (
	proxyOpening = regexp.MustCompile(`(?i)^\s*(backend|listen|frontend)\s+[\w.:-]+(\s[^;{]*)?$`)
	proxyBody    = regexp.MustCompile(`(?i)^\s*(server|server-template|default-server|balance|bind|default_backend)\s.*[^;{\s]\s*$`)

	sectionKinds = strings.Fields(`defaults backend listen frontend global
		acme cache crt-store fcgi-app http-errors log-forward mailers peers program resolvers ring traces userlist`)
)

// isHAProxy reports whether a proxy opens, and a later line can only be its body. A
// list can have a title such as "Backend servers", and a header such as "server weight".
func isHAProxy(text string) bool {
	opened := false
	for _, line := range contentLines(text) {
		line = withoutComment(line)
		if opened && proxyBody.MatchString(line) {
			rest := strings.Fields(line)[1:]
			if slices.ContainsFunc(rest, func(w string) bool { return headings[strings.ToLower(w)] == ignored && !isDigits(w) }) {
				return true
			}
		}
		opened = opened || proxyOpening.MatchString(line)
	}
	return false
}

// A section is a backend, or the defaults that one begins with.
type section struct {
	name     string
	line     int
	defaults *section
	body     []directive // those that bear on the ring
	servers  bool        // whether any of them makes a server

	// condition is the line of an .if around the section or one of its directives,
	// and dependent the line that it is around. Both are 0 if there is none.
	condition, dependent int
}

// readHAProxy reads the servers of the backend called want.
func (f *File) readHAProxy(text, want string) error {
	all, err := findBackends(text)
	if err != nil {
		return err
	}
	if len(all) == 0 {
		return errors.New("the HAProxy configuration has no backend with a server")
	}
	chosen, err := choose(all, "backend", want, func(s *section) (string, int, bool) { return s.name, s.line, s.name == want })
	if err != nil {
		return err
	}
	var bodies [][]directive
	for s := chosen; s != nil; s = s.defaults {
		if s.condition > 0 {
			return errConditional(s.condition, s.dependent)
		}
		bodies = append(bodies, s.body)
	}
	slices.Reverse(bodies)
	return f.readBackend(chosen, slices.Concat(bodies...))
}

func errConditional(condition, dependent int) error {
	return errorAt(condition, ".if is not followed, and line %d depends on it: keep only the branch that is in force", dependent)
}

// findBackends returns the backend and listen sections that have servers.
func findBackends(text string) ([]*section, error) {
	var (
		all        []*section
		open       = new(section) // lines outside a backend or defaults go to one that is not kept
		latest     *section       // of the defaults
		named      = map[string]*section{}
		conditions []int // the lines of the open .ifs
		openedIn   int   // the line of the .if around the start of open
	)
	for n, line := range contentLines(text) {
		keyword := firstWord(line)
		lower := strings.ToLower(keyword)
		opens := slices.Contains(sectionKinds, lower)
		switch {
		case keyword == ".if":
			conditions = append(conditions, n)
			continue
		case keyword == ".endif" && len(conditions) > 0:
			conditions = conditions[:len(conditions)-1]
			continue
		case !opens && backendDirectives[lower] == nil:
			continue
		case keyword != lower && open.line == 0 && !proxyOpening.MatchString(line):
			continue // a title
		case keyword != lower:
			return nil, errorAt(n, "%q must be in lower case", keyword)
		}
		words, err := splitWords(n, line)
		if err != nil {
			return nil, err
		}
		condition := 0
		if len(conditions) > 0 {
			condition = conditions[len(conditions)-1]
		}

		if opens {
			if open, err = openSection(n, words, latest, named); err != nil {
				return nil, err
			}
			switch openedIn = condition; keyword {
			case "defaults":
				latest, named[open.name] = open, open
			case "backend", "listen":
				all = append(all, open)
			}
		} else {
			if openedIn > 0 && !slices.Contains(conditions, openedIn) {
				return nil, errConditional(openedIn, n) // which section is it in?
			}
			open.body = append(open.body, directive{words: words, line: n})
			open.servers = open.servers || strings.HasPrefix(keyword, "server")
		}
		if open.condition == 0 {
			open.condition, open.dependent = condition, n
		}
	}
	return slices.DeleteFunc(all, func(s *section) bool { return !s.servers }), nil
}

// openSection reads "KIND [NAME] [from DEFAULTS]".
func openSection(line int, words []string, latest *section, named map[string]*section) (*section, error) {
	s := &section{line: line}
	if words[0] != "defaults" {
		s.defaults = latest
	}
	if n := len(words); n > 2 && words[n-2] == "from" {
		if s.defaults = named[words[n-1]]; s.defaults == nil {
			return nil, errorAt(line, "no defaults section above is called %q", words[n-1])
		}
		words = words[:n-2]
	}
	if len(words) > 1 {
		s.name = words[1]
	}
	return s, nil
}

func firstWord(line string) string {
	line = strings.TrimLeft(line, " \t")
	if i := strings.IndexAny(line, " \t#"); i >= 0 {
		return line[:i]
	}
	return line
}

// splitWords splits a line by HAProxy's rules: quotes may stand anywhere in a word,
// a backslash protects the next character except in single quotes, and any other #
// begins a comment. Environment variables are left as they are written.
func splitWords(n int, line string) (words []string, err error) {
	var word []byte // nil between words
	var quote byte
	for i := 0; i < len(line) && (quote != 0 || line[i] != '#'); i++ {
		switch c := line[i]; {
		case c == '\\' && quote != '\'' && i+1 < len(line):
			i++
			word = append(word, line[i])
		case c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			if quote = c; word == nil {
				word = []byte{}
			}
		case quote != 0 || !isBlank(c):
			word = append(word, c)
		case word != nil:
			if words, word = append(words, string(word)), nil; len(words) > maxWords {
				return nil, errorAt(n, "%q is over the limit of %d words", words[0], maxWords)
			}
		}
	}
	if quote != 0 {
		return nil, errorAt(n, "a quotation is never closed")
	}
	if word != nil {
		words = append(words, string(word))
	}
	return words, nil
}
