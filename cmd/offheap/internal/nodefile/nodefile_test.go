package nodefile

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func read(text string, o Options) (*File, error) {
	t, err := Load(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	return t.Parse(o)
}

func describe(f *File) string {
	var parts []string
	for _, n := range f.Nodes {
		s := fmt.Sprintf("%s*%d", n.Name, n.Weight)
		if n.Alias != "" {
			s += " as " + n.Alias
		}
		if n.Down {
			s += " down"
		}
		parts = append(parts, s)
	}
	return strings.Join(parts, ", ")
}

const fleet = "a:80*1, b:80*2, c:80*3 down"

var lists = map[string]string{
	"a:80\nb:80 2\nc:80 3 down":                                                       fleet,
	"# fleet\n  a:80 up\n\nb:80\t\t2  # big, new\nc:80 3\tDOWN\n":                     fleet,
	"a:80,,\nb:80, 2, no\n\"c:80\",3,TRUE\n,,\n":                                      fleet,
	"name weight down\ra:80 1\rb:80 2\rc:80 3 yes\r":                                  fleet,
	"\uFEFFsep=;\r\nName;Weight;Down\r\na:80;;\r\nb:80;2,0;\r\nc:80;3,00;x\r\n;;\r\n": fleet,
	"Server list\n\nWEIGHT\tStatus\tServer\n\t\ta:80\n2\tup\tb:80\n3\tDown\tc:80\n":   fleet,
	",host,port,weight,down\n,a,80\n,b,80,2\n,host,port,weight,down\n,c,80,3,1\n":     fleet,
	"name,note,weight,down\na:80,\"x,\ny\"\nb:80,,2\nc:80,rack #4,3,1\n":              fleet,
	"name\na\nb\n":                          "a*1, b*1",
	"```\nServers\na\n```\n":                "a*1",
	"Backend servers\nserver weight\na 2\n": "a*2",
	"backend 2\nserver 3\n":                 "backend*2, server*3",
	"node 2\nserver 3\n":                    "node*2, server*3",
	"name,alias\nCache One,first\n":         "Cache One*1 as first",
	"host,port\n::1,80\n[::2],8080\n":       "[::1]:80*1, [::2]:8080*1",
}

var configurations = map[string]string{
	"upstream u{hash $uri consistent;server a:80;server b:80 weight=2;server c:80 down weight=3;}": fleet,
	`# upstream old { server x; }
	http {
		map $a $b { upstream 1; "~^/x{2};" '}'; default a#b; }
		upstream u # the caches
		{
			zone u 64k;
			server spare:80 backup;
			hash "${host}#$uri" consistent;
			server 'a:80' max_fails=2 fail_timeout=5s; # server x;
			# server y;
			server "b:80"
				"weight=2";
			server c:80 weight=3 down;
		}
		server {
			if ($a = "b") { return 200 "a \" } b"; }
			set $c ${a}x;
			content_by_lua_block { local t = {"}", #x} -- it's }
				s = [[ } ]] }
		}
	}`: fleet,
	"stream { upstream u { server unix:/run/a; server [::1]:80; } }": "unix:/run/a*1, [::1]:80*1",
}

var serverLines = map[string]string{
	"- a:6379:1\n- b:6379:9\n":   "a:6379*1, b:6379*9",
	"a:6379:1 one\nb:6379:9 2\n": "a:6379*1 as one, b:6379*9 as 2",
	"  servers: # pool\r\n   - \"a:1:2 x\" # new\r\n#  - b:1:1\r\n   - /run/s:3\r\n   - '::1:80:4'\r\n": "a:1*2 as x, /run/s*3, ::1:80*4",
}

func TestBareServerLinesNeedTheScheme(t *testing.T) {
	for text, want := range map[string][2]string{
		"a:6379:1\nb:6379:9\n":         {"a:6379:1*1, b:6379:9*1", "a:6379*1, b:6379*9"},
		"/run/s:2 7\n":                 {"/run/s:2*7", "/run/s*2 as 7"},
		"::1:6379 2\nfe80::1:2:6379\n": {"::1:6379*2, fe80::1:2:6379*1", "::1:6379*2, fe80::1:2:6379*1"},
	} {
		list, err1 := read(text, Options{})
		servers, err2 := read(text, Options{Twemproxy: true})
		if err1 != nil || err2 != nil {
			t.Fatal(err1, err2)
		}
		if got := [2]string{describe(list), describe(servers)}; got != want || (len(list.Notes) == 1) != (want[0] != want[1]) {
			t.Errorf("%q: %q with notes %q", text, got, list.Notes)
		}
	}
}

func TestRead(t *testing.T) {
	for format, files := range map[Format]map[string]string{List: lists, Nginx: configurations, Twemproxy: serverLines, HAProxy: backends} {
		for text, want := range files {
			f, err := read(text, Options{})
			if err != nil {
				t.Errorf("%q: %v", text, err)
			} else if got := describe(f); got != want || f.Format != format {
				t.Errorf("%q:\n got %s (format %v)\nwant %s", text, got, f.Format, want)
			}
		}
	}
}

func TestErrors(t *testing.T) {
	for text, want := range map[string]string{
		"# nothing\n":                    "no nodes",
		"name,weight\n":                  "no nodes",
		"a 1\nb 0\n":                     `line 2: "b" has weight 0`,
		"a -1\n":                         `line 1: weight "-1"`,
		"a 1.5\n":                        `line 1: weight "1.5"`,
		"a;1.000\n":                      `line 1: weight "1.000"`,
		"a 1,500\n":                      `line 1: "a 1" holds a blank`,
		"a 9999999999\n":                 "line 1: weight 9999999999",
		"a 1 maybe\n":                    `line 1: "maybe" does not say`,
		"a 1 down now\n":                 `line 1: "now" is in no known column`,
		"name,status\na,yes\n":           `line 2: "yes" does not say`,
		"name,weight\n,2\n":              "line 2: the node has no name",
		"name,weight\na,2\nTotal,2\n":    `line 3: "Total" looks like a sum`,
		"name,address\na,b\n":            `line 1: columns "name" and "address"`,
		"host,port\na,http\n":            `line 2: port "http"`,
		"Title\nname,weight\n\"a,1\nb\n": "line 3: ",
		"a\u200b\n":                      "line 1: \"a\\u200b\" holds an invisible character",
		"caf\xe9\n":                      "line 1: \"caf\\xe9\" is not UTF-8",
		"\xff\xfea\x00":                  "UTF-16",

		"- a:6379\n":   `line 1: "- a:6379" is not one of twemproxy's`,
		"- a:6379:0\n": `line 1: "a:6379" has weight 0`,
		"pool:\n  listen: a:1\n  servers:\n  - a:6379:1\n": `line 2: this is a whole twemproxy configuration: give only the lines under one pool's "servers:"`,

		"http {\n}\n":                                      "no upstream block",
		"upstream u {\nserver a;\n":                        `line 1: the block "upstream" is never closed`,
		"upstream u {\nserver a;\n}\n}":                    `line 4: "}" closes no block`,
		"upstream u {\nserver a\n}":                        `line 2: "server" has no semicolon`,
		"upstream u {\nserver a\nserver b;\n}":             `line 2: server "a" has no semicolon`,
		"upstream u {\nkeepalive 2\nserver b;\n}":          `line 2: "keepalive" is not a server line`,
		"upstream u {\nhash $a consistent\nserver b;\n}":   "line 2: hash has too many",
		"upstream u {\nserver a wieght=2;\n}":              `line 2: server "a" has an unknown parameter`,
		"upstream u {\nserver a weight=0;\n}":              `line 2: "a" has weight 0`,
		"upstream u {\nserver;\n}":                         "line 2: server has no address",
		"upstream u {\n\nserver \"a;\n}":                   "line 3: a quotation is never closed",
		"upstream u {\ninclude more.conf;\n}":              "line 2: include is not followed",
		"upstream u {\nserver a;;\n}":                      `line 2: unexpected ";"`,
		"upstream {\n}":                                    "line 1: upstream takes one name",
		"upstream u { server a; }\nupstream v {server b;}": `["u" "v"]: choose one with -upstream`,
	} {
		if _, err := read(text, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v; want %s", text, err, want)
		}
	}
}

func TestChooseUpstream(t *testing.T) {
	const text = "upstream u { server a; }\nupstream v { server b; }\nupstream w { server c; }\nstream { upstream w { server d; } }"
	for upstream, want := range map[string]string{
		"v": "b*1",
		"w": `line 4: upstream "w" is already on line 3`,
		"x": `there is no upstream "x", only ["u" "v" "w" "w"]`,
	} {
		f, err := read(text, Options{Upstream: upstream})
		got := fmt.Sprint(err)
		if err == nil {
			got = describe(f)
		}
		if got != want {
			t.Errorf("upstream %s: %s; want %s", upstream, got, want)
		}
	}
}

func TestWhatIsSkippedIsNoted(t *testing.T) {
	for text, want := range map[string]string{
		"name,wieght\na,2\n":       `line 1: column "wieght" is skipped`,
		"a,1\nname,weight\nb,2\n":  "line 2: this is the header",
		"upstream u { server a; }": `line 1: upstream "u" has no "hash KEY consistent"`,
		"upstream u {\nserver b backup; hash $a consistent; server a; }": `line 2: "b" is a backup`,
	} {
		f, err := read(text, Options{})
		if err != nil || len(f.Notes) != 1 || !strings.HasPrefix(f.Notes[0], want) {
			t.Errorf("%q: %+v, %v; want the note %s", text, f, err, want)
		}
	}
}

// nginx 1.22 was asked about each of these, with -t.
func TestNotesSayWhatNginxDoes(t *testing.T) {
	for body, want := range map[string][]string{
		"hash $a consistent;\nleast_conn;":                  {"line 2: least_conn replaces the hash on line 1", "does not route it by this ring"},
		"least_conn;\nhash $a consistent;":                  {"line 2: hash replaces the least_conn"},
		"hash $a consistent;\nserver b backup;":             {"line 2: nginx refuses this configuration: hash does not support backup"},
		"hash $a consistent; least_conn;\nserver b backup;": {"replaces", `line 2: "b" is a backup`, "does not route"},
	} {
		f, err := read("upstream u { server a; "+body+"}", Options{})
		if err != nil || describe(f) != "a*1" || !slices.EqualFunc(f.Notes, want, strings.Contains) {
			t.Errorf("%q: %+v, %v", body, f, err)
		}
	}
}

func TestHugeFilesAreRefusedBriefly(t *testing.T) {
	for _, tc := range []struct {
		start, repeated string
		times           int
		want            string
	}{
		{"", "a\n", maxItems + 1, "over the limit of 2097152 lines"},
		{"a", ",", 2 << 20, "over the limit of 1 MiB"},
		{"a 1", "x", 1 << 19, "is not a whole number"},
		{"http {", "a{", maxDepth, "nested over the limit of 10000"},
		{"http {", "a ", maxWords + 1, "over the limit of 1048576 words"},
		{"upstream u {", "a;", maxItems, "over the limit of 2097152 directives"},
	} {
		if testing.Short() && tc.times >= maxWords {
			continue
		}
		_, err := read(tc.start+strings.Repeat(tc.repeated, tc.times), Options{})
		if err == nil || !strings.Contains(err.Error(), tc.want) || len(err.Error()) > 500 {
			t.Errorf("%s%s...: %.500v", tc.start, tc.repeated, err)
		}
	}
	if f, err := read(strings.Repeat("name,weight\n", 1000)+"a,1", Options{}); err != nil || len(f.Notes) != maxNotes+1 {
		t.Errorf("a thousand headers: %v", err)
	}
}

// fuzz checks that parse survives any text, and that the nodes it accepts come
// back unchanged from the text that write makes of them.
func fuzz(f *testing.F, seeds map[string]string, parse func(*File, string) error, write func([]Node) string) {
	for text := range seeds {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		read(text, Options{})
		var first, second File
		if parse(&first, text) != nil || first.check() != nil {
			return
		}
		if slices.ContainsFunc(first.Nodes, func(n Node) bool { return n.Weight < 1 || n.Line < 1 || n.Line > 1+strings.Count(text, "\n") }) {
			t.Fatalf("impossible nodes: %+v", first.Nodes)
		}
		if err := parse(&second, write(first.Nodes)); err != nil || describe(&first) != describe(&second) {
			t.Errorf("read %s, then %s, %v", describe(&first), describe(&second), err)
		}
	})
}

func FuzzList(f *testing.F) {
	fuzz(f, lists, (*File).readList, func(nodes []Node) string {
		var b strings.Builder
		records := [][]string{{"weight", "name", "alias", "down"}}
		for _, n := range nodes {
			records = append(records, []string{strconv.Itoa(n.Weight), n.Name, n.Alias, strconv.FormatBool(n.Down)})
		}
		csv.NewWriter(&b).WriteAll(records)
		return b.String()
	})
}

func FuzzNginx(f *testing.F) {
	parse := func(f *File, text string) error { return f.readNginx(text, "") }
	fuzz(f, configurations, parse, func(nodes []Node) string {
		text := "upstream u {\n"
		for _, n := range nodes {
			text += fmt.Sprintf("server %q weight=%d %s;\n", n.Name, n.Weight, map[bool]string{true: "down"}[n.Down])
		}
		return text + "}"
	})
}
