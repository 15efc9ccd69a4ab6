package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/offheap/offheap/bench/internal/contender"
	"github.com/offheap/offheap/bench/internal/measure"
)

// settings say what a run measures. Each is a flag, and a field of the same name
// in a settings file.
type settings struct {
	cases, contenders           list
	entries, smallEntries       int
	structs, budgetMiB          int
	keyBytes, valueBytes        int
	threads, inserters, finders int
	maxKeys, maxLines           int
	text, traces, previous      string
	rings                       list
	pages                       measure.Pages
	rate, repeats               int
	duration, ttl, limit        time.Duration
}

func defaultSettings() settings {
	return settings{
		cases: list{"*"}, contenders: list{usual},
		entries: 1_000_000, smallEntries: 20_000, structs: 5_000_000, budgetMiB: 256, keyBytes: 24, valueBytes: 100,
		threads: 2, inserters: 1, finders: 1, rate: 400_000,
		maxKeys: 1_000_000, maxLines: 100_000,
		rings: list{"100x160", "1000x160", "2048x10000"},
		pages: measure.HugePages, repeats: 3, duration: 120 * time.Millisecond, ttl: time.Second,
	}
}

func quickSettings() settings {
	s := defaultSettings()
	s.entries, s.maxKeys, s.maxLines, s.rings = 200_000, 100_000, 10_000, s.rings[:2]
	s.structs, s.budgetMiB, s.repeats, s.duration = 200_000, 128, 1, 50*time.Millisecond
	return s
}

// bind defines the flag of each setting, with its present value as the default.
func (s *settings) bind(f *flag.FlagSet) {
	f.Var(&s.cases, "cases", "comma-separated `names` or patterns, such as cache/get-zipf, evict or 'table/*', or timed or untimed")
	f.Var(&s.contenders, "contenders", "comma-separated `names` or patterns, such as otter or 'offheap*'; usual is ours, the peers, and what the targets need")
	f.IntVar(&s.entries, "entries", s.entries, "entries that each cache has room for")
	f.IntVar(&s.smallEntries, "small-entries", s.smallEntries, "the same, in the small cases")
	f.IntVar(&s.structs, "structs", s.structs, "the same, in struct/service")
	f.IntVar(&s.budgetMiB, "budget-mib", s.budgetMiB, "size of a cache in the cases that vary the size of its entries")
	f.IntVar(&s.keyBytes, "key-bytes", s.keyBytes, "size of a byte cache's keys")
	f.IntVar(&s.valueBytes, "value-bytes", s.valueBytes, "size of a byte cache's values")
	f.IntVar(&s.threads, "threads", s.threads, "goroutines in the service and ring cases")
	f.IntVar(&s.inserters, "inserters", s.inserters, "inserting threads in OnCache's cases")
	f.IntVar(&s.finders, "finders", s.finders, "finding threads in OnCache's cases")
	f.IntVar(&s.rate, "rate", s.rate, "requests a second in the latency cases' open loop")
	f.IntVar(&s.maxKeys, "max-keys", s.maxKeys, "most random keys in OnCache's cases; sizes grow tenfold from 1,000")
	f.IntVar(&s.maxLines, "max-lines", s.maxLines, "most lines of text in OnCache's cases")
	f.StringVar(&s.text, "text", s.text, "`path` of a text file, or a folder of them, for OnCache's cases (default: generated)")
	f.StringVar(&s.traces, "traces", s.traces, "CSV `file` with columns trace and entries, beside each TRACE.txt.gz (default: generated)")
	f.Var(&s.rings, "rings", "comma-separated `sizes`, as NODESxPOINTS")
	f.Var(&s.pages, "pages", "page `size` in timed cases other than latency: huge or small for everyone, or each library's own")
	f.IntVar(&s.repeats, "repeats", s.repeats, "processes for each timed figure")
	f.DurationVar(&s.duration, "duration", s.duration, "how long reads are timed; writes get twice that, and latency-busy twelve times")
	f.DurationVar(&s.ttl, "ttl", s.ttl, "TTL of the brief entries in cache/kept and latency-renewed; some peers count whole seconds")
	f.DurationVar(&s.limit, "limit", s.limit, "end within this time, by repeating no peer that is far behind, and only as often as fits (default: no limit)")
	f.StringVar(&s.previous, "previous", s.previous, "`folder` with a checkout of an earlier release, to run as the contenders named previous")
}

// A list is a flag of comma-separated words, in lower case.
type list []string

func (l *list) String() string { return strings.Join(*l, ",") }

func (l *list) Set(s string) error {
	*l = strings.Fields(strings.ToLower(strings.ReplaceAll(s, ",", " ")))
	return nil
}

const maxSettingsBytes = 1 << 20

func (s *settings) readFile(name string) error {
	f, err := os.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := s.read(f); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// read sets the fields that a JSON object has, as their flags would.
func (s *settings) read(r io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(measure.Decode(r), maxSettingsBytes+1))
	if err != nil {
		return err
	}
	if len(data) > maxSettingsBytes {
		return errors.New("it is larger than 1 MiB")
	}
	var fields map[string]json.RawMessage
	var syntax *json.SyntaxError
	if err := json.Unmarshal(data, &fields); errors.As(err, &syntax) {
		return fmt.Errorf("line %d: not JSON: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	} else if err != nil || fields == nil {
		return errors.New(`want a JSON object, such as {"entries": 100000}`)
	}

	flags := flag.NewFlagSet("", flag.ContinueOnError)
	s.bind(flags)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		f := flags.Lookup(strings.ToLower(name))
		if f == nil {
			var valid []string
			flags.VisitAll(func(f *flag.Flag) { valid = append(valid, f.Name) })
			return fmt.Errorf("unknown field %q; the fields are %s", name, strings.Join(valid, ", "))
		}
		text, ok := flagText(fields[name])
		if !ok || f.Value.Set(text) != nil {
			return fmt.Errorf("%s: %s is not a value like %s", name, fields[name], example(f))
		}
	}
	return nil
}

// flagText returns a JSON string, number or array of strings as a flag's argument.
func flagText(raw json.RawMessage) (string, bool) {
	var text string
	var words []string
	var number json.Number
	switch {
	case string(raw) == "null":
		return "", false
	case json.Unmarshal(raw, &text) == nil:
		return text, true
	case json.Unmarshal(raw, &words) == nil:
		return strings.Join(words, ","), true
	}
	err := json.Unmarshal(raw, &number)
	return string(number), err == nil
}

func example(f *flag.Flag) string {
	if _, err := strconv.Atoi(f.DefValue); err == nil {
		return f.DefValue
	}
	if f.DefValue == "" {
		return `"a/path"`
	}
	return strconv.Quote(f.DefValue)
}

// Limits that keep key numbers within 32 bits and a cache within an int.
const (
	maxEntries    = 100_000_000
	maxDataBytes  = 64 << 30
	maxRingPoints = 1 << 28
)

// check refuses settings that are out of range, or that name nothing.
func (s settings) check() error {
	for _, n := range []struct {
		name             string
		value, low, high int
	}{
		{"entries", s.entries, 100, maxEntries},
		{"small-entries", s.smallEntries, 100, maxEntries},
		{"structs", s.structs, 100, maxEntries},
		{"budget-mib", s.budgetMiB, 4, 16 << 10},
		{"key-bytes", s.keyBytes, measure.MinKeyBytes, 4096},
		{"value-bytes", s.valueBytes, 16, 32 << 10},
		{"threads", s.threads, 1, 1024},
		{"inserters", s.inserters, 1, 1024},
		{"finders", s.finders, 1, 1024},
		{"rate", s.rate, 1000, 100_000_000},
		{"max-keys", s.maxKeys, 100, maxEntries},
		{"max-lines", s.maxLines, 100, maxEntries / 10},
		{"repeats", s.repeats, 1, 100},
	} {
		if n.value < n.low || n.value > n.high {
			return fmt.Errorf("%s is %d; it must be from %d to %d", n.name, n.value, n.low, n.high)
		}
	}
	if n := int64(max(s.entries, s.smallEntries)) * int64(s.keyBytes+s.valueBytes); n > maxDataBytes {
		return fmt.Errorf("so many entries of that size take %d GiB; the limit is %d", n>>30, maxDataBytes>>30)
	}
	if s.duration < time.Millisecond || s.duration > 10*time.Second {
		return fmt.Errorf("duration is %v; it must be from 1ms to 10s", s.duration)
	}
	if s.ttl < time.Millisecond || s.ttl > time.Minute {
		return fmt.Errorf("ttl is %v; it must be from 1ms to 1m", s.ttl)
	}
	if s.limit < 0 {
		return fmt.Errorf("limit is %v; it must not be negative", s.limit)
	}
	for _, size := range s.rings {
		if _, _, err := parseRing(size); err != nil {
			return err
		}
	}
	var cases, contenders []string
	for _, k := range measure.Cases() {
		cases = append(cases, k.Name)
	}
	for _, c := range contender.All() {
		contenders = append(contenders, c.Name)
	}
	return errors.Join(s.cases.check("case", append(cases, timed, untimed)), s.contenders.check("contender", append(contenders, usual)))
}

// Words that stand for several cases or contenders.
const (
	timed   = "timed"   // the cases that need a quiet machine
	untimed = "untimed" // the others
	usual   = "usual"   // see measure.Case.Usual
)

func (s settings) runs(k measure.Case) bool {
	word := untimed
	if k.Group.Timed() {
		word = timed
	}
	return s.cases.has(k.Name) || slices.Contains(s.cases, word)
}

func (s settings) enters(c contender.Contender, k measure.Case) bool {
	return k.Admits(c) && (c.Role != contender.Previous || s.previous != "") &&
		(s.contenders.has(c.Name) || slices.Contains(s.contenders, usual) && k.Usual(c))
}

func parseRing(size string) (nodes, points int, err error) {
	n, p, _ := strings.Cut(size, "x")
	nodes, err1 := strconv.Atoi(n)
	points, err2 := strconv.Atoi(p)
	if err1 != nil || err2 != nil || nodes < 1 || nodes > 1<<16 || points < 1 || points > maxRingPoints/nodes {
		return 0, 0, fmt.Errorf("rings: %q is not a size like 1000x160, with at most %d nodes and %d points in all",
			size, 1<<16, maxRingPoints)
	}
	return nodes, points, nil
}

// has reports whether a pattern matches name, or the part after its slash.
func (l list) has(name string) bool {
	return slices.ContainsFunc(l, func(pattern string) bool {
		whole, _ := path.Match(pattern, name) // a bad pattern matches nothing, which check reports
		part, _ := path.Match(pattern, path.Base(name))
		return whole || part
	})
}

func (l list) check(noun string, valid []string) error {
	if len(l) == 0 {
		return fmt.Errorf("no %s is named; the %[1]ss are %s", noun, strings.Join(valid, ", "))
	}
	for _, pattern := range l {
		if !slices.ContainsFunc(valid, list{pattern}.has) {
			return fmt.Errorf("unknown %s %q; the %[1]ss are %[3]s", noun, pattern, strings.Join(valid, ", "))
		}
	}
	return nil
}
