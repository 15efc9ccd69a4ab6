package trace

import (
	"os"
	"strings"
	"testing"
)

func readSample(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

var samples = map[string]struct{ requests, note string }{
	"access-log.log": {`/a?x=1=120, /say\"b\"=33, example.com:443/a?x=1=0, /old=7`,
		"a virtual host, such as \"example.com:443\", is part of the key\nlines that are neither GET nor HEAD are skipped: 3\n"},
	"arc.lis":            {"700=512, 701=512, 702=512, 5=512, 701=512, 702=512", ""},
	"oracle-general.bin": {"7=512, 18446744073709551615=4096, 7=512", "records of size 0 are skipped: 1\n"},
	"twitter.csv": {"n:a=0 probe, n:a=40 set for 30s, n:a=40 at 2s, n:b,c=8 add at 2s for 1m0s, " +
		"n:a=41 replace at 5s for 30s, n:a=1 modify at 5s, n:a=0 delete at 6s", ""},
}

func TestFormats(t *testing.T) {
	for name, want := range samples {
		format, extension, _ := strings.Cut(name, ".")
		text := readSample(t, name)
		forms := []string{text, gzipped(text)}
		if extension != "bin" {
			forms = append(forms, "\uFEFF"+strings.ReplaceAll(text, "\n", "\r\n\r\n"))
		}
		for _, form := range forms {
			got, notes, err := readAs(form, Options{Format: Format(format)})
			if err != nil || strings.Join(got, ", ") != want.requests || notes != want.note {
				t.Errorf("%s: %q with notes %q, %v", name, got, notes, err)
			}
		}
	}
}

func TestEachFormatRefusesTheOthers(t *testing.T) {
	for name := range samples {
		for _, f := range formats {
			_, _, err := readAs(readSample(t, name), Options{Format: f.name})
			if own := strings.HasPrefix(name, string(f.name)); own != (err == nil) {
				t.Errorf("%s as %s: %v", name, f.name, err)
			}
		}
	}
}

func TestBadRowsOfFormats(t *testing.T) {
	for _, tc := range []struct{ sample, more, want string }{
		{"access-log.log", `192.0.2.1 - - [31/Jan/2024:08:00:05 +0000] "GET /cut` + "\n", "line 8: not a line of an access log"},
		{"access-log.log", `h - - [t] "GET / HTTP/1.1" 200 1.5` + "\n", `line 8: size "1.5"`},
		{"arc.lis", "1 2 0\n", "line 4: not a line of an ARC trace"},
		{"arc.lis", "1 99999999999 0 3\n", "line 4: a run of 99999999999 blocks: the limit"},
		{"oracle-general.bin", "\x01\x02", "record 5 has 2 of its 24 bytes"},
		{"oracle-general.bin", "twenty-four bytes, text\n", "record 5 has its next access at"},
		{"twitter.csv", "17,k,1,1,1,frob,0\n", `line 8: operation "frob"`},
		{"twitter.csv", "17,k,1,1,1,set,soon\n", `line 8: TTL "soon"`},
	} {
		format, _, _ := strings.Cut(tc.sample, ".")
		if _, _, err := readAs(readSample(t, tc.sample)+tc.more, Options{Format: Format(format)}); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s and %q: %v; want %s", tc.sample, tc.more, err, tc.want)
		}
	}
}

func TestAdvice(t *testing.T) {
	for text, want := range map[string]string{
		"1 a 100\n2 a 100\n3 a 100\n": `and the number of distinct values in the first rows: 1 "2" (3), 2 "a" (1), 3 "100" (1)`,
		"1 a\n2 a\n3 b\n":             `2 "a" (2)`,
		"a,100\nb,100\n":              `1 "b" (2), 2 "100" (1)`,
		"id,name,n\n1,\x1b[2J,5\n":    `"name" "\x1b[2J" (1)`,
		caddy:                         "as in -key request.host,request.uri -size size",
		iis:                           "as in -key cs-uri-stem,cs-uri-query -size sc-bytes",
		`{"RequestPath":"/","RequestContentSize":0,"DownstreamContentSize":5}`: "as in -key RequestPath -size DownstreamContentSize",
		`{"ClientRequestURI":"/","EdgeResponseBytes":5}`:                       "as in -key ClientRequestURI -size EdgeResponseBytes",
		`{"path":"/","bytes_received":0,"bytes_sent":5}`:                       "as in -key path -size bytes_sent",
		`{"tls":{"key":"rsa"},"$(x)":{"uri":"/"},"n":1}`:                       `"$(x).uri" "/" (1), "tls.key" "rsa" (1)`,
		"[\n{\n\"k\": 1\n}\n]\n":                                               "one object a line",
		"url,size\n/a,-\n/b,5\n/c,5\n":                                         "as in -key url -size size",
		"version,time,op,size,block\n1,5,2a,512,77\n":                          "as in -key block -size size -op op",
		readSample(t, "access-log.log"):                                        "-format access-log",
		readSample(t, "arc.lis"):                                               "-format arc",
		readSample(t, "twitter.csv"):                                           "-format twitter",

		"1\n2\n3\n":            "",
		"0 5\n1 5\n0 5\n2 9\n": "",
		"a\t5\nb\t5\n":         "",
		"GET /a\nGET /b\n":     "",
		"/a?x=1,2\n/b\n/c;d\n": "",
	} {
		if _, notes, _ := readAs(text, Options{}); !strings.Contains(notes, want) || want == "" && notes != "" {
			t.Errorf("%.60q: notes %q; want %q", text, notes, want)
		}
	}
}

// FuzzLayouts checks that no text makes a reader panic or yield an impossible request.
func FuzzLayouts(f *testing.F) {
	for name := range samples {
		f.Add(readSample(f, name))
	}
	for text := range spellings {
		f.Add(text)
	}
	for _, log := range logs {
		f.Add(log.text)
	}
	all := []Options{{}, {Columns: Columns{Key: "request.uri,ts", Size: "size"}}, {Columns: byHeading}, {Columns: byNumber}, {Columns: Columns{Key: "1"}}}
	for _, format := range formats {
		all = append(all, Options{Format: format.name})
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, o := range all {
			source, err := Open(strings.NewReader(text), o)
			var last Request
			for n := 0; err == nil && n < 1000; n++ {
				var r Request
				if r, err = source.Next(); err == nil && (checkKey(r.Key) != nil || r.Size < NoSize || r.TTL < 0 || r.Time < last.Time) {
					t.Fatalf("%+v gave %+v after %+v", o, r, last)
				}
				last = r
			}
		}
	})
}
