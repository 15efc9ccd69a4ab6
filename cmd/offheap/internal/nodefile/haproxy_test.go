package nodefile

import (
	"cmp"
	"slices"
	"strings"
	"testing"
)

const hashed = "backend b\nbalance uri\nhash-type consistent\n"

var backends = map[string]string{
	hashed + "server a a:80\nserver b b:80 weight 2\nserver c c:80 disabled weight 3":                    fleet,
	hashed + "\tserver\ta\ta:80\n\tserver\tb\tb:80\n":                                                    "a:80*1, b:80*1",
	hashed + "server a a:80 id 7 cookie backup source 0.0.0.0 usesrc clientip\nserver b a:80 weight 0\n": "a:80*1 as 7, a:80*0 down",
	hashed + "server a a:80 backup\nserver b b:80 hash-key id check inter 2s no-ssl send-proxy-v2":       "a:80*1 down, b:80*1",
	`My proxy
	global
		daemon
	defaults base
		default-server weight 2 disabled
	defaults web from base
		balance uri
	defaults
		default-server weight 9
	frontend f
		bind :80
		http-request deny if { path /it's }
	.if defined(STATS)
	listen stats
		bind :81
	.endif
	backend b from web # the caches
		server a 'a:80' enabled "weight" 1# server x x:80
		# server y y:80
		default-server enabled
		server b b:8\0
		default-server weight 3
		.if defined(SLOW)
			timeout server 1m
		.endif
		server c "c:80" disabled
	peers p
		server p p:80`: fleet,
}

func TestWhatHAProxyDoesNotFollowIsRefused(t *testing.T) {
	for body, want := range map[string]string{
		"server-template s 3 a:80":                    "line 4: server-template is not followed",
		"server a a:80 hash-key addr":                 `line 4: hash-key "addr" is not followed`,
		"default-server hash-key addr\nserver a a:80": `line 4: hash-key "addr" is not followed`,
		"hash-type consistent djb2\nserver a a:80":    `line 4: "hash-type consistent djb2" is not followed`,
		"hash-type consistent sdbm\nserver a a:80":    `line 4: "hash-type consistent sdbm" is not followed`,
		".if 1\nserver a a:80\n.endif":                "line 4: .if is not followed, and line 5 depends on it",
		".if 1\nbackend c\n.endif\nserver a a:80":     "line 4: .if is not followed",
		"server a a:80 wieght 2":                      `line 4: server has an unknown parameter, "wieght"`,
		"server a a:80 weight":                        "line 4: weight has no value",
		`server a a:80 weight "$W"`:                   `line 4: weight "$W"`,
		"server a":                                    "line 4: server needs a name and an address",
		"server a \"a:80":                             "line 4: a quotation is never closed",
		"Server a a:80":                               `line 4: "Server" must be in lower case`,
		"server a a:80\nserver a b:80":                `line 5: server "a" is already on line 4`,
		"balance uri len\nserver a a:80":              "line 4: balance uri takes",
		"backend c from d\nserver a a:80":             `line 4: no defaults section above is called "d"`,
		"server a a:80\nlisten c\nserver b b:80":      `several backends, ["b" "c"]: choose one with -upstream`,
		"mode http":                                   "no backend with a server",
	} {
		if _, err := read(hashed+body, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v; want %s", body, err, want)
		}
	}
}

func TestNotesSayWhatHAProxyDoes(t *testing.T) {
	for body, want := range map[string][]string{
		"":                                    nil,
		"hash-type consistent sdbm avalanche": nil,
		"hash-balance-factor 0":               nil,
		"balance roundrobin":                  {"does not route it by this ring"},
		"hash-type map-based djb2":            {"does not route it by this ring"},
		"server b b:80 backup":                {`line 4: "b:80" is a backup`},
		"hash-balance-factor 150":             {"line 4: hash-balance-factor can send a request elsewhere"},
		"stick on src\nuse-server a if TRUE":  {"line 4: stick can", "line 5: use-server can"},
	} {
		f, err := read(hashed+body+"\nserver a a:80", Options{})
		if err != nil || !slices.EqualFunc(f.Notes, want, strings.Contains) {
			t.Errorf("%q: %+v, %v", body, f, err)
		}
	}
}

func TestChooseBackend(t *testing.T) {
	for name, want := range map[string]string{"www": "a*1", "WWW": "b*1"} {
		if f, err := read("backend www\nserver s a\nlisten WWW\nserver s b", Options{Upstream: name}); err != nil || describe(f) != want {
			t.Errorf("%s: %+v, %v", name, f, err)
		}
	}
}

func TestKeyOfAURI(t *testing.T) {
	const uri = "http://h/a/b/c?x=/y"
	for method, want := range map[string]string{
		"uri": "http://h/a/b/c", "uri whole": "", "url_param x": "", "uri len 10": "http://h/a",
		"uri path-only": "/a/b/c", "uri path-only depth 2": "/a/b", "uri depth 3 whole path-only": "/a/b/c?x=",
	} {
		f, err := read(hashed+"balance "+method+"\nserver a a:80", Options{})
		if err != nil {
			t.Fatal(err)
		}
		if got := f.Balance.Key(uri); got != cmp.Or(want, uri) || f.Balance.Key(got) != got {
			t.Errorf("%s: %q, and of that %q", method, got, f.Balance.Key(got))
		}
	}
}

func TestOtherKindsOfFileAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"static_resources:\n  clusters:\n  - name: a\n":                      "Envoy's configuration",
		`{"clusters": [{"name": "a", "lb_policy": "RING_HASH"}]}`:            "Envoy's configuration",
		"apiVersion: v1\nkind: Endpoints\nsubsets:\n- addresses:\n":          "a Kubernetes object",
		"NAME  READY  STATUS   AGE\nweb-0  1/1    Running  5m\n":             "a table from kubectl",
		"NAMESPACE  NAME  ENDPOINTS  AGE\ndefault  a  10.0.0.1:80  5m\n":     "a table from kubectl",
		"server a 10.0.0.1:80 check\nserver b 10.0.0.2:80 check\n":           `"backend NAME"`,
		"server 10.0.0.1:80 weight=2;\nserver 10.0.0.2:80;\n":                `"upstream NAME {"`,
		"[\n  {\"host\": \"a\", \"weight\": 1}\n]\n":                         "this is JSON",
		"global\n\tlog /dev/log\tlocal0\ndefaults\n\tmode\thttp\n":           "HAProxy's configuration, but",
		"nodes:\n- host: a\n  weight: 1\n":                                   "this is YAML",
		"vcl 4.1;\nbackend a {\n  .host = \"10.0.0.1\";\n}\n":                "Varnish's VCL",
		"example.com {\n  reverse_proxy a:80 b:80 {\n  lb_policy uri_hash\n": "a Caddyfile",
	} {
		if _, err := read(text, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v; want %s", text, err, want)
		}
	}
}

func FuzzHAProxy(f *testing.F) {
	for text := range backends {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var file File
		if file.readHAProxy(text, "") != nil {
			return
		}
		if key := file.Balance.Key(text); !strings.Contains(text, key) {
			t.Errorf("the key %q is no part of its URI", key)
		}
		for _, n := range file.Nodes {
			if n.Weight < 0 || n.Weight == 0 && !n.Down || n.Line < 1 {
				t.Errorf("impossible node: %+v", n)
			}
		}
	})
}
