package httpprof_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	_ "net/http/pprof"
	"os"
	"os/exec"
	"runtime"
	"testing"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/internal/testenv"
)

func get(t *testing.T, path string) []byte {
	t.Helper()
	w := httptest.NewRecorder()
	http.DefaultServeMux.ServeHTTP(w, httptest.NewRequest("GET", path, nil))
	if w.Code != http.StatusOK {
		t.Fatalf("GET %s: status %d: %s", path, w.Code, w.Body)
	}
	z, err := gzip.NewReader(w.Body)
	if err != nil {
		t.Fatal(err)
	}
	profile, err := io.ReadAll(z)
	if err != nil {
		t.Fatal(err)
	}
	return profile
}

func TestRegisteredBesidePprof(t *testing.T) {
	a, err := arena.New(1, arena.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Contains(get(t, "/debug/pprof/offheap"), []byte(t.Name())) {
		t.Error("the profile lacks the function that made the arena")
	}
	a.Close()
	if bytes.Contains(get(t, "/debug/pprof/offheap"), []byte(t.Name())) {
		t.Error("the profile shows a closed arena")
	}
	if !bytes.Contains(get(t, "/debug/pprof/heap"), []byte("alloc_space")) {
		t.Error("the heap profile is no longer served")
	}
}

func TestRegisteredWithTheMuxOfGo121(t *testing.T) {
	if runtime.GOOS == "linux" && testenv.Emulated() {
		t.Skip("the emulator cannot start the test again")
	}
	child := exec.Command(os.Args[0], "-test.run=^TestRegisteredBesidePprof$")
	child.Env = append(os.Environ(), "GODEBUG=httpmuxgo121=1")
	if out, err := child.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}
