package trace

import (
	"io"
	"runtime"
	"strings"
	"testing"
	"time"
)

const (
	caddy = `{"ts":1.5,"request":{"method":"GET","host":"a","uri":"/x","headers":{"X-Id":["7"]}},"size":5}` + "\n" +
		`{"ts":3.5,"request":{"method":"PUT","host":"b","uri":"\/x","headers":{"X-Id":["8"]}},"size":null}` + "\n"
	iis = "#Software: IIS\n#Fields: date time cs-method cs-host cs-uri-stem cs-uri-query sc-bytes\n" +
		"2024-03-01 23:59:59 GET a /x - 5\n2024-03-02 00:00:01 GET a /x q=\"1 6\n"
)

var logs = []struct {
	text       string
	columns    Columns
	want, note string
}{
	{caddy, Columns{Key: "request.uri", Size: "SIZE", Time: "ts", Op: "request.method"}, "/x=5, /x=-1 set at 2s", ""},
	{caddy, Columns{Key: "request.host,request.uri"}, "a\x00/x=-1, b\x00/x=-1", ""},
	{caddy, Columns{Key: "request.headers.x-id"}, "7=-1, 8=-1", ""},
	{`{"http.url":"/a","n":"12","t":1700000000000000000}` + "\n" + `{"http.url":9007199254740993,"t":1700000002000000000,"ttl":"5m"}` + "\n",
		Columns{Key: "http.url", Size: "n", Time: "t", TTL: "ttl", TimeUnit: time.Nanosecond}, "/a=12, 9007199254740993=-1 at 2s for 5m0s", ""},
	{"[info] starting\n{\"msg\":\"ready\"}\n{\"k\":\"a\"}\n{\"k\":\"\"}\n", Columns{Key: "k"}, "a=-1", `lines without a field "k" are skipped: 3`},
	{`{"k":"a","K":"b"}` + "\n", Columns{Key: "K"}, "b=-1", ""},
	{`{"k":"a","m":"PROPFIND"}` + "\n" + `{"k":"-","m":"-"}` + "\n" + `{"k":"*","m":"PRI"}` + "\n" + `{"k":"a","m":"GET"}` + "\n", Columns{Key: "k", Op: "m"}, "a=-1", "no cache answers are skipped: 3"},
	{`{"k":"a","m":"OPTIONS"}` + "\n" + `{"k":"a","m":" PATCH "}` + "\n", Columns{Key: "k", Op: "m"}, "a=-1 modify", "no cache answers are skipped: 1"},

	{iis, Columns{Key: "CS-URI-STEM", Size: "sc-bytes", Time: "time", Op: "cs-method"}, "/x=5, /x=6 at 2s", ""},
	{iis, Columns{Key: "5,6", Size: "7", Time: "date"}, "/x\x00-=5, /x\x00q=\"1=6 at 2s", ""},
	{iis + "\uFEFF#Version: 1.0\n#Fields: sc-bytes cs-uri-stem\n7 /y\n", Columns{Key: "cs-uri-stem", Size: "sc-bytes"}, "/x=5, /x=6, /y=7", ""},
	{"#Fields: a b c\n1\tx y\t3\n1\t\t4\n", Columns{Key: "a,b", Size: "c"}, "1\x00x y=3, 1\x00=4", ""},
	{"#Fields: a b c\n1 \"x y\" 3\n1 \"x\" 4\n", Columns{Key: "b", Size: "c"}, "x y=3, x=4", ""},
	{"#separator \\x09\n#fields\tts\turi\n#types\ttime\tstring\n1\t/a\n#close\n", Columns{Key: "uri"}, "/a=-1", ""},
	{"#Fields: a,b\n1,x y\n", Columns{Key: "b"}, "x y=-1", ""},
	{"# Fields are a key and a size\na,5\nb,6\n", Columns{Key: "1", Size: "2"}, "a=5, b=6", "line 1 is read as a header or a title"},
	{"#Fields: b\n#Fields: a b\n1 x\n", Columns{Key: "b"}, "x=-1", ""},
	{"Monday\n#Fields: a b\n1 x\n", Columns{Key: "b"}, "x=-1", "lines above the first #Fields are skipped: 1"},

	{"Columns: key size\na 5\nb 6\n", Columns{Key: "key", Size: "size"}, "a=5, b=6", ""},
	{"key,size\na,5\n\uFEFFSize,Key\n6,b\n", Columns{Key: "key", Size: "size"}, "a=5, b=6", ""},
	{"key,size\na,5\n\uFEFF\"key\",\"size\",\"more\"\nb,6,x\n", Columns{Key: "1", Size: "2"}, "a=5, b=6", "line 1 is read as a header"},
	{"key,op\na,get\nkey,get\n", Columns{Key: "key", Op: "op"}, "a=-1, key=-1", ""},
	{"host,\"a,b\",n\nh,x,1\n", Columns{Key: "a,b"}, "x=-1", ""},
	{"a 1,2 5\nb 1,2 6\n", Columns{Key: "1,2", Size: "3"}, "a\x001,2=5, b\x001,2=6", ""},
	{"host,url,n\nh,x,1\n", Columns{Key: "host,url"}, "h\x00x=-1", ""},
	{"a,GET_LEASE\na,SET_LEASE\n", Columns{Key: "1", Op: "2"}, "a=-1, a=-1 set", ""},
}

func TestLogs(t *testing.T) {
	for _, tc := range logs {
		for _, form := range []string{tc.text, gzipped(tc.text), "\uFEFF" + strings.ReplaceAll(tc.text, "\n", "\r\n\r\n")} {
			got, notes, err := readAs(form, Options{Columns: tc.columns})
			if err != nil || strings.Join(got, ", ") != tc.want || !strings.Contains(notes, tc.note) || tc.note == "" && notes != "" {
				t.Errorf("%q by %+v: %q with notes %q, %v", tc.text, tc.columns, got, notes, err)
			}
		}
	}
}

func TestBadLogs(t *testing.T) {
	for _, tc := range []struct {
		text    string
		columns Columns
		want    string
	}{
		{caddy, Columns{Key: "uri"}, `no field "uri" is in the first lines, which have ["size" "ts" "request.host"`},
		{caddy, Columns{Key: "request.uri", Size: "bytes"}, `no field "bytes"`},
		{caddy, Columns{Key: "request"}, `line 1: field "request" has several values`},
		{caddy + "{\"ts\":\n" + caddy, Columns{Key: "ts"}, "line 3: not a JSON object"},
		{"[\n  {\n    \"k\": 1\n  }\n]\n", Columns{Key: "k"}, "one object a line"},
		{`[{"k":1},{"k":2}]`, Columns{Key: "k"}, "one object a line"},
		{caddy + `{"ts":"` + strings.Repeat("x", 2<<20) + "\"}\n", Columns{Key: "ts"}, "after line 2: a line is over the limit of 1 MiB"},
		{iis, Columns{Key: "url"}, `line 2: the header has no column "url", only ["date" "time"`},
		{iis, Columns{Key: "8"}, `line 2: the header has no column "8"`},
		{iis + "#Fields: date\n2024-03-02\n", Columns{Key: "cs-uri-stem"}, `line 5: the header has no column "cs-uri-stem"`},
		{iis + "2024-03-02 00:00:01 GET a /x y - 6\n", Columns{Key: "cs-uri-stem"}, "line 5: the row has 8 cells and its header 7"},
		{"key,size,op\na,5,get\nop,key\nget,a\n", Columns{Key: "key", Size: "size"}, `line 3: the header has no column "size"`},
	} {
		if _, _, err := readAs(tc.text, Options{Columns: tc.columns}); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%.80q: %v; want %s", tc.text, err, tc.want)
		}
	}
}

func TestVirtualHosts(t *testing.T) {
	for start, want := range map[string]string{
		"A.example:80 192.0.2.1 - -":               "a.example:80/x",
		"a.example client.example - a user":        "a.example/x",
		"172.17.0.2:80 172.17.0.1 - -":             "172.17.0.2:80/x",
		"192.0.2.1 a.example -":                    "a.example/x", // lighttpd
		"192.0.2.1 a.example bob":                  "a.example/x",
		"Mar 1 08:00:00 web: a.example:80 ::1 - -": "a.example:80/x",

		"client.example - -":                   "/x",
		"192.0.2.1 - john.doe":                 "/x",
		"192.0.2.1 192.0.2.2 - -":              "/x",
		"192.0.2.1, 192.0.2.2 - -":             "/x",
		"2024-03-01T08:00:00.1Z 192.0.2.1 - -": "/x",
		"1709280000.123 192.0.2.1 - -":         "/x",
		"web.example nginx: 192.0.2.1 - -":     "/x",
	} {
		got, notes, err := readAs(start+` [01/Mar/2024:08:00:00 +0000] "GET /x HTTP/1.1" 200 5`, Options{Format: "access-log"})
		if err != nil || got[0] != want+"=5" || strings.Contains(notes, "virtual host") != (want != "/x") {
			t.Errorf("%s: %q with notes %q, %v", start, got, notes, err)
		}
	}
}

// A cut line may still read as a request. If it does not, a note says so.
func TestEveryCutOfTheLastLineGivesAResult(t *testing.T) {
	for _, tc := range []struct {
		text string
		o    Options
	}{
		{caddy, Options{Columns: Columns{Key: "request.uri"}}},
		{iis, Options{Columns: Columns{Key: "cs-uri-stem", Size: "sc-bytes"}}},
		{"time,key,size\n1,a,10\n2024-01-31T08:00:00Z,\"b c\",20\n", Options{Columns: byHeading}},
		{"1,a,10\n2,a,10\n3,b,20\n", Options{Columns: byNumber}},
		{readSample(t, "access-log.log"), Options{Format: "access-log"}},
		{readSample(t, "twitter.csv"), Options{Format: "twitter"}},
		{readSample(t, "arc.lis"), Options{Format: "arc"}},
	} {
		start, noted := strings.LastIndexByte(tc.text[:len(tc.text)-1], '\n')+1, false
		want, _, _ := readAs(tc.text[:start], tc.o)
		for n := start + 1; n < len(tc.text); n++ {
			got, notes, err := readAs(tc.text[:n], tc.o)
			cut := strings.Contains(notes, "cut short")
			if noted = noted || cut; err != nil || len(got) < len(want) || cut != (len(got) == len(want)) {
				t.Errorf("%q: %q with notes %q, %v", tc.text[:n], got, notes, err)
			}
			if _, _, err := readAs(tc.text[:n]+"\n", tc.o); cut && err == nil {
				t.Errorf("%q: no error for a bad line that is whole", tc.text[:n])
			}
		}
		if !noted {
			t.Errorf("%q: no cut was noted", tc.text)
		}
	}
}

func TestLogsAreReadInConstantMemory(t *testing.T) {
	for _, text := range []string{caddy, iis} {
		const rounds = 10_000
		source, err := Open(strings.NewReader(strings.Repeat(text, rounds)), Options{Columns: Columns{Key: map[string]Column{caddy: "request.uri", iis: "cs-uri-stem"}[text]}})
		var heap []int64
		for n := 0; err == nil; n++ {
			if _, err = source.Next(); n == 10 || n == 2*rounds-10 {
				var m runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&m)
				heap = append(heap, int64(m.HeapAlloc))
			}
		}
		if err != io.EOF || len(heap) != 2 || heap[1]-heap[0] > 100<<10 {
			t.Errorf("the heap was %d, %v", heap, err)
		}
	}
}
