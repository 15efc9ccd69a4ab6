package trace

import (
	"io"
	"strings"
	"testing"
	"time"
)

var (
	byHeading = Columns{Time: "time", Key: "KEY", Size: "Size"}
	byNumber  = Columns{Time: "1", Key: "2", Size: "3"}
)

// spellings has one trace as people save it, and whether each has a header.
var spellings = map[string]bool{
	"1,a,10\n2,b,20\n3,a,10":                                                                               false,
	" 1  a\t10 \n\n2\t\tb 20\n3 \"a\" 10\n":                                                                false,
	"time,key,size\n1,a,10\n2,b,20\n3,a,10\n":                                                              true,
	"\uFEFF\"Time\";\"Key\";\"Size\"\r\n1;a;10,0\r\n2;b;20\r\n3;a;10\r\n;;\r\n":                            true,
	"Requests, by key\n\ntime\tkey\tsize\n1\ta\t10\n2\tb\t20\n3\ta\t10\n":                                  true,
	"sep=,\nMy trace,,\ntime, key, size\n1, a, 10.0\n2, b, 20\n3, a, 10\n":                                 true,
	"March 2024\n# time key size\n1 a 10\n2 b 20\n3 a 10\n":                                                true,
	"# time, key, size\n1,a,10\n2,b,20\n# time, key, size\n3,a,10\n":                                       true,
	"time,key,size,note\n1,a,10,\"x,\ny\"\n2,b,20,a b c\n3,a,10,\n":                                        true,
	"time,key,size\n2024-01-31T08:00:00Z,a,10\n2024-01-31 08:00:01,b,20\n2024-01-31T09:00:02+01:00,a,10\n": true,
}

func TestColumnsAsPeopleSaveThem(t *testing.T) {
	for text, header := range spellings {
		choices := []Columns{byNumber}
		if header {
			choices = append(choices, byHeading, Columns{Time: "1", Key: "key", Size: "3"})
		}
		for _, c := range choices {
			for _, form := range []string{text, gzipped(text)} {
				got, _, err := readAs(form, Options{Columns: c})
				if err != nil || strings.Join(got, ", ") != "a=10, b=20 at 1s, a=10 at 2s" {
					t.Errorf("%q by %+v: %q, %v", text, c, got, err)
				}
			}
		}
	}
}

func TestColumns(t *testing.T) {
	for _, tc := range []struct {
		text       string
		columns    Columns
		want, note string
	}{
		{"a\nb\n7\n", Columns{Key: "1"}, "a=-1, b=-1, 7=-1", ""},
		{"url\n/a\n/b\n", Columns{Key: "1"}, "/a=-1, /b=-1", "line 1 is read as a header"},
		{"url\n/a\n/b\n", Columns{Key: "url"}, "/a=-1, /b=-1", ""},
		{"who,what\n1,a\n2,b\n", Columns{Key: "2"}, "a=-1, b=-1", "line 1 is read as a header"},
		{"GET /a\nGET /b\n", Columns{Key: "2"}, "/a=-1, /b=-1", ""},
		{"1 a,b 5\n2 c,d 6\n", Columns{Key: "2", Size: "3"}, "a,b=5, c,d=6", ""},
		{"1 a,b 5\n2 c,d 6\n", Columns{Key: "2"}, "b 5=-1, d 6=-1", "-separator blanks"},
		{"n, key, x\n1, a, \n2, b, \n", Columns{Key: "2"}, "a=-1, b=-1", "line 1 is read as a header"},
		{"a\t\t5\nlong-name\t6\nb\t\t7\n", Columns{Key: "1", Size: "2"}, "a=5, long-name=6, b=7", ""},
		{"1 a,b 5\n2 c,d 6\n", Columns{Key: "2", Separator: ' '}, "a,b=-1, c,d=-1", ""},
		{"\"a b,c\",-\nd,\ne,5\nf,6\n", Columns{Key: "1", Size: "2"}, "a b,c=-1, d=-1, e=5, f=6", ""},
		{"a 5 60\nb 5 -1\nc 5 2m\nd 5\n", Columns{Key: "1", Size: "2", TTL: "3"}, "a=5 for 1m0s, b=5, c=5 for 2m0s, d=5", "nothing expires"},
		{"DEL a\nSET a 5\nRead a 5\n", Columns{Op: "1", Key: "2", Size: "3"}, "a=-1 delete, a=5 set, a=5", ""},
		{"1700000000500,a\n1700000000750,b\n1700000000600,c\n", Columns{Time: "1", Key: "2", TimeUnit: time.Millisecond},
			"a=-1, b=-1 at 250ms, c=-1 at 250ms", ""},
	} {
		got, notes, err := readAs(tc.text, Options{Columns: tc.columns})
		if err != nil || strings.Join(got, ", ") != tc.want || !strings.Contains(notes, tc.note) || tc.note == "" && notes != "" {
			t.Errorf("%q: %q with notes %q, %v", tc.text, got, notes, err)
		}
	}
}

func TestBadRows(t *testing.T) {
	const header = "Title\ntime,key,size\n1,a,10\n2,a,10\n"
	for _, tc := range []struct {
		text    string
		columns Columns
		want    string
	}{
		{header + "3,a,big\n", byHeading, `line 5: size "big"`},
		{header + "3,a,\"1,000\"\n", byHeading, `line 5: size "1,000"`},
		{header + "3,a\n", byHeading, "line 5: the row has no column 3"},
		{header + "3,a,7,10\n", byHeading, "line 5: the row has 4 cells and the header 3"},
		{header + "3,,10\n", byHeading, "line 5: the key is empty"},
		{header + "01/02/2024,a,10\n", byHeading, `line 5: time "01/02/2024"`},
		{header + "3,\"a,10\n4,a,10\n", byHeading, "line 5: "},
		{header, Columns{Key: "url"}, `no header has a column "url"; line 2 has ["time" "key" "size"]`},
		{header, Columns{Key: "9"}, "the row has no column 9"},
		{"key,size\na,big\nb,1\nc,1\n", Columns{Key: "1", Size: "2"}, `line 2: size "big"`},
		{"who,what\na,big\nb,1\nc,1\n", Columns{Key: "1", Size: "2"}, `line 2: size "big"`},
		{"time,key,size,Size\n1,a,2,3\n", byHeading, `line 1: two columns are headed "Size"`},
		{"1,a,big\n2,a,10\n3,a,10\n", byNumber, `line 1: size "big"`},
		{"1,a\n2,a,10\n3,a,10\n", byNumber, "line 1: the row has no column 3"},
		{"get,a\nfrob,a\n", Columns{Op: "1", Key: "2"}, `line 2: operation "frob"`},
		{"1700000000500,a,5\n", Columns{Time: "1", Key: "2", TTL: "3"}, "-time-unit ms"},
		{"\xff\xfek\x00\n", byNumber, "UTF-16"},
	} {
		if _, _, err := readAs(tc.text, Options{Columns: tc.columns}); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%q: %v; want %s", tc.text, err, tc.want)
		}
	}
}

// endless repeats a text.
type endless string

func (e endless) Read(p []byte) (int, error) { return copy(p, e), nil }

func TestAnOpenQuoteDoesNotTakeInTheWholeTrace(t *testing.T) {
	text := io.MultiReader(strings.NewReader("1,a,10\n2,\"b,10\n"), io.LimitReader(endless("3,c,10\n"), 8<<20))
	source, err := Open(text, Options{Columns: byNumber})
	if err == nil {
		_, err = drain(source)
	}
	if err == nil || !strings.Contains(err.Error(), "line 2: a row is over the limit of 1 MiB") {
		t.Error(err)
	}
}
