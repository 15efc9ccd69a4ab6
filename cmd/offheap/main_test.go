package main

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/fstest"
)

// invoke runs the command with the given standard input.
func invoke(stdin, args string) (stdout, stderr string, status int) {
	return invokeOn(fstest.MapFS{}, stdin, args)
}

// invokeOn is invoke on a machine that has the given files.
func invokeOn(root fstest.MapFS, stdin, args string) (stdout, stderr string, status int) {
	var out, err strings.Builder
	status = run(console{in: strings.NewReader(stdin), out: &out, err: &err, root: root}, strings.Fields(args))
	return out.String(), err.String(), status
}

// invokeJSON runs a command that must succeed, with -json at the end.
func invokeJSON[T any](t *testing.T, stdin, args string) []T {
	t.Helper()
	stdout, stderr, status := invoke(stdin, args+" -json")
	if status != 0 {
		t.Fatalf("%s: status %d: %s", args, status, stderr)
	}
	var all []T
	for line := range strings.Lines(stdout) {
		var v T
		if err := json.Unmarshal([]byte(line), &v); err != nil {
			t.Fatalf("%s: %v in %q", args, err, line)
		}
		all = append(all, v)
	}
	return all
}

func TestErrorsAreOneLine(t *testing.T) {
	for _, tc := range []struct {
		stdin, args string
		status      int
		want        string
	}{
		{"", "frob", 2, `unknown command "frob"`},
		{"", "ring frob", 2, `unknown command "frob"`},
		{"web\nserver\ndb\n", "ring shares -", 1, `line 2: "server" could be a node or a header`},
		{"web\nhost down\ndb\n", "ring shares -", 1, "could be a node or a header"},
		{"a\n", "ring shares - -upstream x", 2, "-upstream needs a configuration"},
		{"", "ring plan -nodes 2 -upstream x", 2, "-upstream needs a configuration"},
		{"a down\n", "ring diff testdata/nodes.csv -", 1, "standard input: every node is down"},
		{"10.0.0.1:80\nb\n", "ring plan - -scheme pingora", 1, `line 2: ring: node "b"`},
		{"", "replay -entry-bytes 20", 2, "-entry-bytes needs -bytes"},
		{"", "replay -frob", 2, "-frob"},
		{"", "replay a b", 2, "one trace"},
		{"", "replay -nodes 0", 2, "at least 1"},
		{"", "replay -nodes 5000", 2, "limit of 4096"},
		{"", "replay -entries -1", 2, "at least 1"},
		{"", "replay -entries 99999999999999999999", 2, "out of range"},
		{"", "replay -bytes 0", 2, "above zero"},
		{"", "replay -bytes 5M", 2, "256MiB"},
		{"", "replay -bytes 1e30", 2, "address space"},
		{"", "replay -bytes 1MiB -entries 5", 2, "not both"},
		{"", "replay -policy lru", 2, "popular"},
		{"", "replay -entries 8,192,", 2, "at least 1"},
		{"", "replay -entries 1,024", 2, "commas separate the sizes"},
		{"", "replay -entries 1,2 -nodes 4096", 2, "limit of 12288"},
		{"", "replay -sweep -bytes 1MiB", 2, "-sweep picks"},
		{"", "replay -format lirs -", 2, "access-log, arc, oracle-general or twitter"},
		{"", "replay -format arc -key 1 -", 2, "not both"},
		{"", "replay -format arc", 2, "give the trace"},
		{"", "replay -size 2 -", 2, "need -key"},
		{"", "replay -key 0 -", 2, "number from 1"},
		{"", "replay -key 1 -time-unit weeks -", 2, "ms"},
		{"", "replay -key 1 -separator x -", 2, "blanks"},
		{"set a\n", "replay -op 1 -key 2 -", 1, "no reads"},
		{"", "replay -sweep -", 1, "no requests"},
		{"time key size\n1 a 5\n", "replay -", 1, "as in -key key -size size"},
		{"", "replay -bytes 10", 1, "MaxBytes"},
		{"", "replay testdata/absent", 1, "testdata/absent"},
		{"\n", "replay -", 1, "standard input: the trace has no requests"},
		{"a 1\nb -1\n", "replay -", 1, "standard input: line 2"},
		{"\x1f\x8b\x08\x00", "replay -", 1, "cut short"},

		{"", "cache frob", 2, `unknown command "frob"`},
		{"", "cache stats", 2, "one cache"},
		{"", "cache keys a b", 2, "one cache"},
		{"", "cache get a", 2, "one key"},
		{"", "cache delete", 2, "file of a cache"},
		{"", `cache get a "b`, 2, `as in "\"b"`},
		{"", "cache get a \"\xff\"", 2, "quoted as in Go"},

		{"", "ring plan", 2, "or -nodes"},
		{"", "ring plan -nodes 2 testdata/nodes.csv", 2, "or -nodes"},
		{"", "ring plan -nodes 2 -cv 1", 2, "such as 1%"},
		{"", "ring plan -nodes 2 -cv 1% -points 3", 2, "not both"},
		{"", "ring shares", 2, "one file"},
		{"", "ring shares -scheme maglev x", 2, "twemproxy"},
		{"", "ring shares -points 5 testdata/nginx.conf", 1, "PointsPerWeight"},
		{"", "ring shares -min-ring-size 5 testdata/nodes.csv", 1, "native scheme has no MinRingSize"},
		{"a\nb 2\n", "ring shares -scheme groupcache -", 1, "line 2"},
		{"name\n10.0.0.1:6379:1\n", "ring shares -scheme twemproxy -", 1, "host:port:weight"},
		{"name,weight\n10.0.0.1:6379:1,1\n", "ring shares -scheme twemproxy -", 1, "line 2"},
		{"", "ring shares -max-points 100 testdata/nodes.csv", 1, "-max-points"},
		{"", "ring shares -upstream web testdata/nginx.conf", 1, `no upstream "web"`},
		{"a\nb x\n", "ring shares -", 1, "standard input: line 2"},
		{"10.0.0.1:80\n\nb:80\n", "ring shares -scheme pingora -", 1, "standard input: line 3"},
		{"", "ring shares testdata/slots.txt", 1, "line 3: ring: node \"127.0.0.1:1\": duplicate name, which the native scheme does not take (it is also on line 2; see -scheme)"},
		{"- a:1:1\n- a:1:2\n", "ring shares -", 1, "only with an Alias of its own"},
		{"", "ring shares testdata/envoy.yaml", 1, "this is Envoy's configuration: list one cluster's"},
		{"", "ring shares testdata/endpoints.txt", 1, "this is a table from kubectl: list"},
		{bySource, "ring get - user:1", 1, `key "user:1" is not an IP address`},
		{bySource, "ring diff - testdata/haproxy.cfg", 1, "hash different parts of a request"},
		{"", "ring diff testdata/nodes.csv", 2, "two files"},
		{"", "ring get -", 2, "both"},
		{"a down\n", "ring get - key", 1, "every node is down"},
		{"k\x00\n", "ring get testdata/nodes.csv", 1, "line 1"},
		{strings.Repeat("k", 1<<17), "ring get testdata/nodes.csv", 1, "line 1 is over the limit"},
	} {
		stdout, stderr, status := invoke(tc.stdin, tc.args)
		if status != tc.status || stdout != "" || strings.Count(stderr, "\n") != 1 || !strings.Contains(stderr, tc.want) {
			t.Errorf("%s: status %d, output %q, errors %q; want %d and %q", tc.args, status, stdout, stderr, tc.status, tc.want)
		}
	}
}

func TestHelp(t *testing.T) {
	all, _, _ := invoke("", "-h")
	for _, cmd := range commands {
		stdout, _, status := invoke("", cmd.name+" -h")
		if status != 0 || !strings.Contains(stdout, "-json") || strings.Contains(stdout, "panic") || !strings.Contains(all, cmd.name) {
			t.Errorf("%s -h: status %d with %q", cmd.name, status, stdout)
		}
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("disk full") }

func TestFailedOutputIsAFailure(t *testing.T) {
	for _, args := range []string{"replay -", "replay -json -", "ring shares -", "ring get - key"} {
		if status := run(console{in: strings.NewReader("a\n"), out: fullDisk{}, err: io.Discard, root: fstest.MapFS{}}, strings.Fields(args)); status != 1 {
			t.Errorf("%s: status %d", args, status)
		}
	}
}

func TestByteSize(t *testing.T) {
	for text, want := range map[string]byteSize{"65536": 65536, "256MiB": 256 << 20, "1.5gb": 1.5e9, "2 KiB": 2048, "7B": 7} {
		var got byteSize
		if err := got.Set(text); err != nil || got != want {
			t.Errorf("%s = %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestFormats(t *testing.T) {
	got := strings.Join([]string{
		percent(0), percent(0.00315), percent(0.07871), percent(0.099999), percent(1),
		grouped(999), grouped(1234567), byteSize(1023).String(), byteSize(3 << 19).String(),
	}, " ")
	if want := "0% 0.315% 7.87% 10.0% 100% 999 1,234,567 1023 B 1.5 MiB"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
