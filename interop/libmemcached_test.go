package interop

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/offheap/offheap/ring"
)

// The ring names the server that libmemcached picks, however a socket was added.
func TestLibmemcached(t *testing.T) {
	dir := t.TempDir()
	pick := filepath.Join(dir, "pick")
	if _, err := os.Stat("/usr/include/libmemcached/memcached.h"); err != nil {
		missing(t, "libmemcached-dev")
	}
	output(t, exec.Command(program(t, "gcc"), "-o", pick, "testdata/libmemcached.c", "-lmemcached"))

	rng := newRand(t)
	var nodes []node
	var args []string
	for i := range 10 + rng.IntN(10) {
		path, host := filepath.Join(dir, fmt.Sprint(i, ".sock")), fmt.Sprint("127.0.0.", i+1)
		server := []struct {
			node
			port, host string
		}{
			{node{Name: path}, "socket", path},
			{node{Name: path, Alias: path}, "0", path}, // as PHP's addServer does
			{node{Name: host}, "11211", host},
			{node{Name: host + ":11212"}, "11212", host},
		}[i%4]
		server.Weight = 1 + rng.IntN(10)
		nodes, args = append(nodes, server.node), append(args, server.port, server.host, strconv.Itoa(server.Weight))
	}
	nodes, args = append(nodes, nodes[3]), append(args, args[9:12]...) // one server twice
	r, keys := newRing(t, nodes, ring.Options{Scheme: ring.Libmemcached}), newKeys(rng)
	cmd := exec.Command(pick, args...)
	cmd.Stdin = strings.NewReader(strings.Join(keys, "\n"))
	lines := strings.Fields(output(t, cmd))
	for i, key := range keys {
		index, err := strconv.Atoi(lines[i])
		check(t, err)
		if n, _ := r.Get(key); n.Name != nodes[index].Name {
			t.Fatalf("libmemcached gives %s to %s; the ring says %s", key, nodes[index].Name, n.Name)
		}
	}
}
