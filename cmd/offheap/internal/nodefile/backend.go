package nodefile

import (
	"slices"
	"strings"
)

// A backend is what HAProxy's directives have said so far.
type backend struct {
	file     *File
	template server    // what default-server has set
	hashType directive // the latest
	lines    map[string]int
}

type server struct {
	Node
	backup bool
}

// backendDirectives has the directives that bear on a ring. The rest are ignored.
var backendDirectives = map[string]func(*backend, directive) error{
	"server":         (*backend).addServer,
	"default-server": func(b *backend, d directive) error { return b.template.set(d, d.words[1:]) },
	"balance":        func(b *backend, d directive) error { return b.file.Balance.set(d) },
	"hash-type":      func(b *backend, d directive) error { b.hashType = d; return nil },
	"server-template": func(_ *backend, d directive) error {
		return errorAt(d.line, "server-template is not followed: write a server line for each of its slots, with the address that it has now")
	},

	"cookie":                      (*backend).noteDetour,
	"hash-balance-factor":         (*backend).noteDetour,
	"hash-preserve-affinity":      (*backend).noteDetour,
	"load-server-state-from-file": (*backend).noteDetour,
	"stick":                       (*backend).noteDetour,
	"use-server":                  (*backend).noteDetour,
}

// readBackend reads the directives of s, after those of its defaults.
func (f *File) readBackend(s *section, body []directive) error {
	b := backend{file: f, template: server{Node: Node{Weight: 1}}, lines: map[string]int{}}
	for _, d := range body {
		if err := backendDirectives[d.words[0]](&b, d); err != nil {
			return err
		}
	}
	switch hashType := strings.Join(b.hashType.words, " "); {
	case !f.Balance.hashes() || !strings.HasPrefix(hashType+" ", "hash-type consistent "):
		f.note(s.line, `backend %q lacks "hash-type consistent" or a "balance" that hashes, so HAProxy does not route it by this ring`, s.name)
	case hashType != "hash-type consistent" && hashType != "hash-type consistent sdbm avalanche":
		return errorAt(b.hashType.line, "%q is not followed: the haproxy scheme has only the default function, sdbm avalanche", hashType)
	}
	return nil
}

func (b *backend) noteDetour(d directive) error {
	if off := len(d.words) == 2 && slices.Contains([]string{"0", "none", "always"}, d.words[1]); !off || d.words[0] == "cookie" {
		b.file.note(d.line, "%s can send a request elsewhere than this ring does", d.words[0])
	}
	return nil
}

func (b *backend) addServer(d directive) error {
	if len(d.words) < 3 {
		return errorAt(d.line, "server needs a name and an address")
	}
	if first, ok := b.lines[d.words[1]]; ok {
		return errorAt(d.line, "server %q is already on line %d", d.words[1], first)
	}
	b.lines[d.words[1]] = d.line
	s := b.template
	s.Name, s.Alias = d.words[2], ""
	if err := s.set(d, d.words[3:]); err != nil {
		return err
	}
	if s.backup {
		b.file.note(d.line, "%q is a backup: it takes an id, and is shown as down", s.Name)
	}
	// A ring would take weights that are all 0 for equal ones.
	s.Down = s.Down || s.backup || s.Weight == 0
	b.file.Nodes = append(b.file.Nodes, s.Node)
	return nil
}

// The parameters of a server that do not bear on the ring: those of HAProxy 2.6,
// and some later ones. A value must be known for one, or "cookie backup" would
// make a backup.
var (
	parametersWithValue = strings.Fields(`addr agent-addr agent-inter agent-port agent-send alpn ca-file check-alpn
		check-proto check-sni ciphers ciphersuites cookie crl-file crt downinter error-limit fall fastinter guid
		init-addr init-state inter interface log-bufsize log-proto max-reuse maxconn maxqueue minconn namespace npn
		observe on-error on-marked-down on-marked-up pool-conn-name pool-low-conn pool-max-conn pool-purge-delay port
		proto proxy-v2-options redir resolve-net resolve-opts resolve-prefer resolvers rise shard slowstart sni socks4
		source ssl-max-ver ssl-min-ver tcp-ut track usesrc verify verifyhost ws`)
	bareParameters = strings.Fields(`agent-check allow-0rtt check check-send-proxy check-ssl check-via-socks4 non-stick
		ssl ssl-reuse stick tfo tls-tickets`)
	barePrefixes = []string{"no-", "force-", "send-proxy"}
)

// set reads the parameters of a server or default-server line.
func (s *server) set(d directive, words []string) error {
	s.Line = d.line
	for ; len(words) > 0; words = words[1:] {
		switch word := words[0]; {
		case word == "disabled" || word == "enabled":
			s.Down = word == "disabled"
		case word == "backup" || word == "no-backup":
			s.backup = word == "backup"
		case word == "weight" || word == "id" || word == "hash-key" || slices.Contains(parametersWithValue, word):
			if words = words[1:]; len(words) == 0 {
				return errorAt(d.line, "%s has no value", word)
			}
			if err := s.setValue(word, words[0]); err != nil {
				return err
			}
		case slices.Contains(bareParameters, word):
		case !slices.ContainsFunc(barePrefixes, func(p string) bool { return strings.HasPrefix(word, p) }):
			return errorAt(d.line, "%s has an unknown parameter, %q: remove it if it does not bear on the ring", d.words[0], word)
		}
	}
	return nil
}

func (s *server) setValue(parameter, value string) error {
	switch {
	case parameter == "weight" && value == "0":
		s.Weight = 0
	case parameter == "weight":
		return s.setWeight(value)
	case parameter == "id":
		s.Alias = value
	case parameter == "hash-key" && value != "id":
		return errorAt(s.Line, "hash-key %q is not followed: the haproxy scheme places a server by its id", value)
	}
	return nil
}
