package trace

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
)

// drain returns each request of src as "key=size", and then whatever else it has.
func drain(src Source) ([]string, error) {
	var all []string
	for {
		req, err := src.Next()
		if err == io.EOF {
			return all, nil
		}
		if err != nil {
			return all, err
		}
		s := fmt.Sprintf("%s=%d", req.Key, req.Size)
		if req.Op != Get {
			s += " " + []string{Probe: "probe", Set: "set", Add: "add", Replace: "replace", Modify: "modify", Delete: "delete"}[req.Op]
		}
		if req.Time > 0 {
			s += " at " + req.Time.String()
		}
		if req.TTL > 0 {
			s += " for " + req.TTL.String()
		}
		all = append(all, s)
	}
}

// readAs returns the requests of a trace, and the notes on it.
func readAs(text string, o Options) (requests []string, notes string, err error) {
	o.Note = func(note string) { notes += note + "\n" }
	r, err := Open(strings.NewReader(text), o)
	if err == nil {
		requests, err = drain(r)
	}
	return requests, notes, err
}

func read(text string) ([]string, error) {
	requests, _, err := readAs(text, Options{})
	return requests, err
}

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	io.WriteString(w, text)
	w.Close()
	return b.String()
}

func TestRead(t *testing.T) {
	longest := strings.Repeat("k", MaxKeyBytes)
	for text, want := range map[string][]string{
		"":                              nil,
		"7":                             {"7=-1"},
		"7\n07\n#7\n":                   {"7=-1", "07=-1", "#7=-1"},
		"a 10\nb\nc\t0\n":               {"a=10", "b=-1", "c=0"},
		"\uFEFFa  10 \r\n\r\n  b 2\r\n": {"a=10", "b=2"},
		"GET /a\nGET /b\n":              {"GET /a=-1", "GET /b=-1"},
		"Route 66 5\nключ 6\n":          {"Route 66=5", "ключ=6"},
		longest + " 5000000000\n":       {longest + "=5000000000"},
	} {
		for _, form := range []string{text, gzipped(text)} {
			if got, err := read(form); err != nil || !slices.Equal(got, want) {
				t.Errorf("read(%.40q) = %.40q, %v; want %.40q", form, got, err, want)
			}
		}
	}
}

func TestBadTraces(t *testing.T) {
	for text, want := range map[string]string{
		"a 1\nb -5\n":                      `line 2: size "-5"`,
		"a 1.5\n":                          `line 1: size "1.5"`,
		"a 99999999999999999999\n":         "line 1: size",
		"key size\na 1\n":                  "line 2 ends in a size but line 1 ends in a word",
		"a 1\n\nb big\n":                   "line 1 ends in a size but line 3 ends in a word",
		"\xff\xfea\x00\n\x00":              "UTF-16",
		"\x28\xb5\x2f\xfd\x00":             "zstd -dc FILE |",
		"\xfd7zXZ\x00\x00":                 "xz -dc FILE |",
		"BZh91AY&SY\x00":                   "bzip2 -dc FILE |",
		"\x07\x00\x00\x00":                 "-format oracle-general",
		"a\rb\rc\r":                        "carriage return",
		strings.Repeat("k", MaxKeyBytes+1): "line 1: a key of 65536 bytes",
		"a\n" + strings.Repeat("k", 1<<20): "after line 1: a line is too long",
	} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("read(%.40q): %v; want %q", text, err, want)
		}
	}
}

func TestEveryCutOfGzipIsReported(t *testing.T) {
	whole := gzipped("one 1\ntwo words 2\nthree more words 3\n")
	for n := 2; n < len(whole); n++ {
		if _, err := read(whole[:n]); err == nil || !strings.Contains(err.Error(), "cut short") {
			t.Errorf("the first %d of %d bytes: %v", n, len(whole), err)
		}
	}
}

func TestNextDoesNotAllocate(t *testing.T) {
	r, err := Open(strings.NewReader(strings.Repeat("some-key 1234\n", 2000)), Options{})
	if err != nil {
		t.Fatal(err)
	}
	if n := testing.AllocsPerRun(1000, func() { r.Next() }); n != 0 {
		t.Errorf("Next allocates %v times", n)
	}
}

func TestGenerateRepeats(t *testing.T) {
	a, _ := drain(Generate(1000))
	b, _ := drain(Generate(1000))
	if len(a) != 1000 || !slices.Equal(a, b) {
		t.Errorf("two workloads of 1000 requests differ, with %d and %d", len(a), len(b))
	}
}

// FuzzReader checks that what is accepted means the same when written out again.
func FuzzReader(f *testing.F) {
	f.Add("a\nb 2\n")
	f.Add("\uFEFFGET /a\r\n\r\n")
	f.Add(gzipped("a b 1\n"))
	f.Fuzz(func(t *testing.T, text string) {
		first, err := read(text)
		if err != nil {
			return
		}
		var again strings.Builder
		for _, req := range first {
			i := strings.LastIndexByte(req, '=')
			fmt.Fprintf(&again, " %s %s\n", req[:i], strings.TrimPrefix(req[i+1:], "-1"))
		}
		if second, err := read(again.String()); err != nil || !slices.Equal(first, second) {
			t.Errorf("read %q, then %q, %v", first, second, err)
		}
	})
}
