package main

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestExampleFileHasTheDefaults(t *testing.T) {
	var s settings
	if err := s.readFile("settings.json"); err != nil || !reflect.DeepEqual(s, defaultSettings()) {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestFlagsOverrideFileOverridesQuick(t *testing.T) {
	file := write(t, t.TempDir(), "s.json",
		"\ufeff{\r\n\"Entries\": 500, \"threads\": 3, \"contenders\": [\"Otter\", \"offheap*\"], \"duration\": \"2s\"}\r\n")
	c, err := parse([]string{"-threads", "4", "-settings", file, "-quick", "-cases", "evict, cache/gc"})
	want := quickSettings()
	want.entries, want.threads, want.duration = 500, 4, 2*time.Second
	want.contenders, want.cases = list{"otter", "offheap*"}, list{"evict", "cache/gc"}
	if err != nil || !reflect.DeepEqual(c.settings, want) {
		t.Errorf("got %+v, %v", c.settings, err)
	}
}

func TestBadSettings(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "a.txt.gz", "")
	for _, c := range []struct{ args, file, want string }{
		{"-settings", `{"entrys": 5}`, `unknown field "entrys"; the fields are budget-mib, cases, contenders, duration, entries,`},
		{"-settings", "{\n\"entries\": 500,\n}", "line 3: not JSON"},
		{"-settings", `{} {}`, "not JSON"},
		{"-settings", `[1]`, "want a JSON object"},
		{"-settings", `null`, "want a JSON object"},
		{"-settings", `{"entries": 1.5}`, "entries: 1.5 is not a value like 1000000"},
		{"-settings", `{"duration": 100}`, `duration: 100 is not a value like "120ms"`},
		{"-settings", `{"text": {}}`, "text: {} is not a value"},
		{"-settings", `{"cases": []}`, "no case is named"},
		{"-settings", strings.Repeat(" ", 2<<20), "larger than 1 MiB"},
		{"-settings absent.json", "", "absent.json"},
		{"-contenders otter,beaver", "", `unknown contender "beaver"; the contenders are offheap, offheap-fifo,`},
		{"-cases put", "", `unknown case "put"; the cases are cache/get-zipf,`},
		{"-cases [", "", `unknown case "["`},
		{"-cases evict gc", "", `unexpected argument "gc"`},
		{"-threads 0", "", "threads is 0; it must be from 1 to 1024"},
		{"-entries -5", "", "entries is -5"},
		{"-entries 100000000 -value-bytes 32000", "", "the limit is 64"},
		{"-duration 1h", "", "duration is 1h"},
		{"-pages big", "", "want huge, small or own"},
		{"-where file", "", "want function or line"},
		{"-rate 0", "", "rate is 0"},
		{"-ttl 0", "", "ttl is 0s"},
		{"-contenders previous", "", "previous needs -previous"},
		{"-rings 100", "", `"100" is not a size like 1000x160`},
		{"-rings 60000x60000", "", "at most"},
		{"-fast", "", "-help lists the flags"},
		{"-cases table/evict -contenders fastcache", "", "none of these contenders takes part"},
		{"-text absent.txt", "", "absent.txt"},
		{"-traces", "trace;entries\na;100\n", "line 1: the first line must name the columns trace, entries"},
		{"-traces", "trace,entries\na,many\n", `line 2: entries "many"`},
		{"-traces", "trace,entries\nb,100\n", "b.txt.gz"},
		{"-traces", "trace,entries\n=A1,100\n", `the name "=A1"`},
		{"-traces", "trace,entries\n", "lists no traces"},
	} {
		args := strings.Fields(c.args)
		if c.file != "" {
			args = append(args, write(t, dir, "file", c.file))
		}
		command, err := parse(args)
		if err == nil {
			_, err = plan(command.settings)
		}
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %.40s: got error %v, want %q", c.args, c.file, err, c.want)
		}
	}
}

func TestTimedAndUntimedMakeTheWhole(t *testing.T) {
	count := make(map[string]int)
	for _, word := range []string{"*", timed, untimed} {
		s := defaultSettings()
		s.cases = list{word}
		steps, err := plan(s)
		if err != nil {
			t.Fatal(err)
		}
		count[word] = len(steps)
	}
	if count[timed]+count[untimed] != count["*"] {
		t.Errorf("steps: %v", count)
	}
}

func TestEachLatencyCaseHasItsOwnProcessAndPages(t *testing.T) {
	s := defaultSettings()
	s.cases, s.contenders, s.repeats = list{"latency-*"}, list{"offheap"}, 1
	steps, err := plan(s)
	if err != nil || len(steps) != 10 {
		t.Fatalf("%d steps, error %v", len(steps), err)
	}
	for _, step := range steps {
		if len(step.Cases) != 1 || step.Pages != "" {
			t.Errorf("%q run on %q pages", step.Cases, step.Pages)
		}
	}
}

func TestPlanInterleaves(t *testing.T) {
	s := defaultSettings()
	s.cases, s.contenders = list{"cache/get-*", "cache/solo-get-zipf"}, list{"offheap", "otter", "simplelru"}
	steps, err := plan(s)
	if err != nil {
		t.Fatal(err)
	}
	var order []string
	for _, step := range steps {
		order = append(order, step.Contender)
		if want := map[string]int{"offheap": 3, "otter": 2, "simplelru": 1}[step.Contender]; len(step.Cases) != want {
			t.Errorf("%s runs %q", step.Contender, step.Cases)
		}
	}
	if want := strings.Fields("offheap otter simplelru  otter simplelru offheap  simplelru offheap otter"); !slices.Equal(order, want) {
		t.Errorf("the order is %q", order)
	}
}

// Settings are refused with a reason, or else give steps that are all in range.
func FuzzSettings(f *testing.F) {
	example, err := os.ReadFile("settings.json")
	if err != nil {
		f.Fatal(err)
	}
	for _, seed := range []string{string(example), `{"cases": "evict", "repeats": "2"}`, `{"rings": ["1x1", "0x"]}`, "\xff\xfe{\x00}\x00", `{"a"`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s := quickSettings()
		if s.read(strings.NewReader(text)) != nil || s.check() != nil {
			return
		}
		s.text, s.traces = "", "" // the fuzzer is not to choose files
		steps, err := plan(s)
		if (err == nil) == (len(steps) == 0) {
			t.Fatalf("%d steps, error %v", len(steps), err)
		}
		for _, step := range steps {
			if step.Size < 1 || step.Size > maxEntries || step.Threads < 1 || step.Duration <= 0 || len(step.Cases) == 0 {
				t.Fatalf("step %+v", step)
			}
		}
	})
}
