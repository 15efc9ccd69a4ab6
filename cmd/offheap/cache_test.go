package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/internal/testenv"
)

// liveCache returns a shared cache that is open, as a service has it, and its path.
func liveCache(t *testing.T, entries map[string]string) (*cache.Cache, string) {
	t.Helper()
	// Windows keeps a file that is still mapped, which would fail TempDir's removal.
	dir, err := os.MkdirTemp("", "offheap")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	path := filepath.Join(dir, "cache")
	live, err := cache.Open(path, cache.Options{MaxBytes: 2 << 20, Policy: cache.FIFO})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { live.Close() })
	for key, value := range entries {
		if err := live.Set(key, []byte(value)); err != nil {
			t.Fatal(err)
		}
	}
	return live, path
}

// output runs a command that must succeed.
func output(t *testing.T, c console, args ...string) string {
	t.Helper()
	var out, err strings.Builder
	c.out, c.err = &out, &err
	if status := run(c, args); status != 0 || err.Len() > 0 {
		t.Fatalf("%.80q: status %d: %s", args, status, &err)
	}
	return out.String()
}

func decode[T any](t *testing.T, text string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatalf("%v in %q", err, text)
	}
	return v
}

// harmless reports whether text is one line that a terminal would only show.
func harmless(text string) bool {
	line, ended := strings.CutSuffix(text, "\n")
	return ended && utf8.ValidString(line) && !strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) })
}

var awkward = []string{
	"plain", "", " ", "two words", "end ", `"`, `"plain"`, `a\n`, "a\n", "\r", "\x00", "\x1b[2J", "\u009b2J", "\xff\xfe", "\x7f",
	"-json", "--", "-", "ключ", "\u202eright to left", "\ufeffmark", "\ufffd", `{"a":1}`, strings.Repeat("\xff", 65535),
}

func TestEveryListedKeyCanBeGivenBack(t *testing.T) {
	entries := make(map[string]string)
	for i, key := range awkward {
		entries[key] = awkward[(i+1)%len(awkward)]
	}
	live, path := liveCache(t, entries)
	terminal := console{outIsTerminal: true}
	asJSON := output(t, terminal, "cache", "keys", path, "-json")
	for line := range strings.Lines(asJSON) {
		if key, _ := unescape(decode[listedKey](t, line).Key); !harmless(line) || !live.Has(key) {
			t.Errorf("keys -json printed %.80q", line)
		}
	}
	if got := strings.Count(asJSON, "\n"); got != len(entries) {
		t.Errorf("keys -json printed %d keys of %d", got, len(entries))
	}

	for line := range strings.Lines(output(t, terminal, "cache", "keys", path)) {
		listed := strings.TrimSuffix(line, "\n")
		key, _ := unescape(listed)
		want, ok := entries[key]
		if delete(entries, key); !ok || !harmless(line) {
			t.Fatalf("keys printed %.80q", line)
		}
		if got := output(t, console{}, "cache", "get", path, listed); got != want {
			t.Errorf("get %.80s piped %.80q, want %.80q", listed, got, want)
		}
		if got := output(t, terminal, "cache", "get", path, listed); !harmless(got) || got != escape(want)+"\n" {
			t.Errorf("get %.80s showed %.80q", listed, got)
		}
		got := output(t, terminal, "cache", "get", "-json", path, listed)
		if e := decode[cacheEntry](t, got); !harmless(got) || e.Key != listed || e.Size != len(want) || e.Value == nil || string(e.Value) != want {
			t.Errorf("get -json %.80s printed %.80q", listed, got)
		}
		if got := output(t, terminal, "cache", "delete", path, listed); got != "deleted 1 of 1\n" || live.Has(key) || live.Len() != len(entries) {
			t.Errorf("delete %.80s printed %q and left %d entries", listed, got, live.Len())
		}
		var stderr strings.Builder
		if status := run(console{err: &stderr}, []string{"cache", "get", path, listed}); status != 1 || !harmless(stderr.String()) {
			t.Errorf("get %.80s after delete: status %d with %.80q", listed, status, &stderr)
		}
	}
	if len(entries) > 0 {
		t.Errorf("keys left out %.80q", entries)
	}
}

func TestEscape(t *testing.T) {
	for s, want := range map[string]string{"/a?b=c d": "/a?b=c d", `{"é":"\n"}`: `{"é":"\n"}`, "a\tb": `"a\tb"`, "-1": `"-1"`} {
		if got := escape(s); got != want {
			t.Errorf("escape(%q) = %s, want %s", s, got, want)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 10_000 {
		s := awkward[random.IntN(len(awkward)-1)] + string([]byte{byte(random.Uint32())}) + awkward[random.IntN(len(awkward)-1)]
		if back, err := unescape(escape(s)); back != s || err != nil || !harmless(escape(s)+"\n") {
			t.Fatalf("%q became %q and then %q: %v", s, escape(s), back, err)
		}
	}
}

func TestDeleteReadsKeysAndABadOneDeletesNothing(t *testing.T) {
	entries := make(map[string]string)
	for _, key := range awkward {
		entries[key] = "value"
	}
	live, path := liveCache(t, entries)
	keys := output(t, console{}, "cache", "keys", path)
	for _, more := range [][]string{nil, {"plain", `"open`}} {
		c := console{in: strings.NewReader(keys + `"open`), err: io.Discard}
		if status := run(c, append([]string{"cache", "delete", path}, more...)); status == 0 || live.Len() != len(entries) {
			t.Fatalf("status %d, with %d entries left of %d", status, live.Len(), len(entries))
		}
	}
	got := decode[deletion](t, output(t, console{in: strings.NewReader(keys + "absent\n")}, "cache", "delete", path, "-json"))
	if n := int64(len(entries)); got != (deletion{Keys: n + 1, Deleted: n}) || live.Len() != 0 {
		t.Errorf("got %+v, with %d entries left", got, live.Len())
	}
}

func TestStatsAreTheServicesAndLookingChangesNone(t *testing.T) {
	live, path := liveCache(t, map[string]string{"a": "12", "b": "345"})
	for _, key := range []string{"a", "a", "b", "c"} {
		live.Get(nil, key)
	}
	want := cacheStats{MaxBytes: 2 << 20, Policy: "fifo", Hash: "full", Entries: 2, BytesUsed: 7, BytesMapped: live.Stats().BytesMapped, Hits: 3, Misses: 1, Sets: 2}
	for _, want.Handles = range []int{1, 0} { // beside the service, and after it
		output(t, console{}, "cache", "get", path, "a")
		output(t, console{}, "cache", "keys", path)
		if got := decode[cacheStats](t, output(t, console{}, "cache", "stats", path, "-json")); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
		if got := output(t, console{}, "cache", "stats", path); !strings.Contains(got, "4, and 75.0% hit") {
			t.Errorf("got:\n%s", got)
		}
		live.Close()
	}
}

func TestRefusedFilesAreNeitherMadeNorChanged(t *testing.T) {
	live, path := liveCache(t, map[string]string{"a": "1"})
	var snapshot bytes.Buffer
	live.Save(&snapshot)
	live.Close()
	whole, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	damaged := bytes.Clone(whole)
	damaged[40]++
	files := map[string]string{
		"empty": "", "text": "hello\n", "snapshot": snapshot.String(), "short": string(whole[:len(whole)/2]), "damaged": string(damaged),
	}
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"empty", "text", "snapshot", "short", "damaged", "absent", "."} {
		path := filepath.Join(dir, name)
		for _, args := range [][]string{{"stats", path}, {"keys", path}, {"get", path, "a"}, {"delete", path, "a"}} {
			var stderr strings.Builder
			status := run(console{out: fullDisk{}, err: &stderr}, append([]string{"cache"}, args...))
			if status != 1 || !harmless(stderr.String()) || !strings.Contains(stderr.String(), path) {
				t.Errorf("%s: status %d with %q", args, status, &stderr)
			}
		}
	}
	after := make(map[string]string)
	list, _ := os.ReadDir(dir)
	for _, file := range list {
		content, _ := os.ReadFile(filepath.Join(dir, file.Name()))
		after[file.Name()] = string(content)
	}
	if !maps.Equal(after, files) {
		t.Errorf("the files have changed: %v", list)
	}
}

func TestFailedOutputOfACacheIsAFailure(t *testing.T) {
	_, path := liveCache(t, map[string]string{"a": "1"})
	for _, args := range [][]string{{"stats", path}, {"keys", path}, {"get", path, "a"}, {"delete", path, "a"}} {
		if status := run(console{out: fullDisk{}, err: io.Discard}, append([]string{"cache"}, args...)); status != 1 {
			t.Errorf("%s: status %d", args, status)
		}
	}
}

func TestClosedPipeDoesNotKillTheCommand(t *testing.T) {
	const variable = "OFFHEAP_TEST_KEYS_OF"
	if path := os.Getenv(variable); path != "" {
		os.Exit(run(console{out: os.Stdout, err: os.Stderr}, []string{"cache", "keys", path}))
	}
	if runtime.GOOS == "windows" || testenv.Emulated() {
		t.Skip("Windows has no SIGPIPE, and a program under qemu-user cannot start itself")
	}
	live, path := liveCache(t, nil)
	for i := range 1000 {
		live.Set(strconv.Itoa(i), nil)
	}
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	r.Close()
	defer w.Close()
	keys := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	keys.Env, keys.Stdout, keys.Stderr = append(os.Environ(), variable+"="+path), w, os.Stderr
	if err := keys.Run(); err != nil {
		t.Error(err)
	}
}

func TestSettingsPrefixesAndTTLsAreShown(t *testing.T) {
	live, path := liveCache(t, map[string]string{"cart:1": "a", "report": "b"})
	live.Touch("cart:1", time.Hour)
	s := decode[cacheStats](t, output(t, console{}, "cache", "stats", "-json", path))
	if s.MaxBytes != 2<<20 || s.Policy != "fifo" || s.Hash != "full" || s.Handles != 1 {
		t.Errorf("%+v", s)
	}
	if got := output(t, console{}, "cache", "keys", path, "-prefix", "cart:"); got != "cart:1\n" {
		t.Errorf("keys printed %q", got)
	}
	timed, lasting := decode[cacheEntry](t, output(t, console{}, "cache", "get", "-json", path, "cart:1")), decode[cacheEntry](t, output(t, console{}, "cache", "get", "-json", path, "report"))
	if timed.TTL == nil || *timed.TTL < 3000 || *timed.TTL > 3601 || lasting.TTL != nil {
		t.Errorf("%+v and %+v", timed, lasting)
	}
	var out, notes strings.Builder
	if run(console{out: &out, err: &notes}, []string{"cache", "get", path, "cart:1"}); out.String() != "a" || !strings.Contains(notes.String(), "expires in") || live.Stats().Hits != 0 {
		t.Errorf("get printed %q and %q", &out, &notes)
	}
}

func TestAFailedCopyNamesTheNewFile(t *testing.T) {
	_, path := liveCache(t, nil)
	var notes strings.Builder
	status := run(console{out: io.Discard, err: &notes}, []string{"cache", "copy", path, path + "2", "-bytes", "1KiB"})
	if status == 0 || !strings.Contains(notes.String(), path+"2: ") {
		t.Errorf("it ended with %d and %q", status, &notes)
	}
}

func TestCopyMakesANewFileOnlyOnce(t *testing.T) {
	live, path := liveCache(t, map[string]string{"kept": "a", "deleted": "b"})
	live.Touch("kept", time.Hour)
	live.Close()
	args := []string{"cache", "copy", path, path + "2", "-bytes", "4MiB"}
	if got := output(t, console{}, args...); got != "copied 2 of 2\n" {
		t.Errorf("copy printed %q", got)
	}
	if left, _ := filepath.Glob(path + "*.tmp"); left != nil {
		t.Errorf("it has left %v", left)
	}
	c, err := cache.Open(path+"2", cache.Options{MaxBytes: 4 << 20, Policy: cache.FIFO})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	c.Delete("deleted")
	var notes strings.Builder
	status := run(console{out: io.Discard, err: &notes}, args)
	if _, left, _ := c.GetTTL(nil, "kept"); status == 0 || !strings.Contains(notes.String(), "exists") || c.Has("deleted") || left <= 0 || left > time.Hour {
		t.Errorf("a second copy ended with %d and %q; the TTL is %v", status, &notes, left)
	}
}

func TestAnInterruptedCopyLeavesNoFile(t *testing.T) {
	live, path := liveCache(t, map[string]string{"key": "value"})
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	dir := t.TempDir()
	o, _ := live.File()
	_, err := copyCache(ctx, live, path, filepath.Join(dir, "copy"), o)
	if left, _ := os.ReadDir(dir); !errors.Is(err, context.Canceled) || len(left) > 0 {
		t.Errorf("the error is %v, and the directory has %v", err, left)
	}
}
