package interop

import (
	"fmt"
	"os/user"
	"slices"
	"testing"
	"time"

	"github.com/bradfitz/gomemcache/memcache"

	"github.com/offheap/offheap/ring"
	"github.com/offheap/offheap/ring/ringclient"
)

// Keys written through twemproxy are all found by gomemcache with our selector.
func TestTwemproxy(t *testing.T) {
	memcached, nutcracker := program(t, "memcached"), program(t, "nutcracker")
	me, err := user.Current() // memcached wants to be told before it runs as root
	check(t, err)
	for name, tc := range map[string]struct {
		settings string
		options  ring.Options
		aliases  bool
	}{
		"defaults":        {},
		"md5 and aliases": {settings: "  hash: md5\n", options: ring.Options{KeyHash: ring.MD5}, aliases: true},
		"hash tag":        {settings: "  hash_tag: \"{}\"\n", options: ring.Options{HashTag: "{}"}},
	} {
		t.Run(name, func(t *testing.T) {
			rng := newRand(t)
			var nodes []node
			var servers string
			for i := range 5 + rng.IntN(5) {
				port := freePorts(t, 1)[0]
				start(t, port, memcached, "-l", "127.0.0.1", "-p", port, "-U", "0", "-t", "1", "-u", me.Username)
				n := node{Name: loopback(port), Weight: 1 + rng.IntN(10)}
				if tc.aliases {
					n.Alias = fmt.Sprint("shard", i)
				}
				nodes = append(nodes, n)
			}
			nodes = append(nodes, node{Name: nodes[0].Name, Weight: 3, Alias: "again"})
			for _, n := range nodes {
				servers += fmt.Sprintf("    - %s:%d %s\n", n.Name, n.Weight, n.Alias)
			}
			ports := freePorts(t, 2)
			conf := writeFile(t, t.TempDir(), "nutcracker.yml", fmt.Sprintf(
				"fleet:\n  listen: %s\n  distribution: ketama\n%s  servers:\n%s", loopback(ports[0]), tc.settings, servers))
			start(t, ports[0], nutcracker, "-c", conf, "-a", "127.0.0.1", "-s", ports[1], "-o", "/dev/stderr")

			keys := newKeys(rng)
			proxied := memcache.New(loopback(ports[0]))
			defer proxied.Close()
			proxied.Timeout = 30 * time.Second
			for _, key := range keys {
				check(t, proxied.Set(&memcache.Item{Key: key, Value: []byte(key)}))
			}

			tc.options.Scheme = ring.Twemproxy
			r := newRing(t, nodes, tc.options)
			mc := memcache.NewFromSelector(ringclient.NewSelector(r))
			defer mc.Close()
			mc.Timeout = 30 * time.Second
			check(t, mc.Ping())
			for batch := range slices.Chunk(keys, 500) {
				items, err := mc.GetMulti(batch)
				check(t, err)
				for _, key := range batch {
					if item := items[key]; item == nil || string(item.Value) != key {
						t.Fatalf("%s: got %v", key, item)
					}
				}
			}

			check(t, mc.FlushAll())
			if items, err := proxied.GetMulti(keys[:500]); err != nil || len(items) > 0 {
				t.Errorf("after FlushAll: %d keys are left, %v", len(items), err)
			}
		})
	}
}
