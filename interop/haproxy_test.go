package interop

import (
	"fmt"
	"strings"
	"testing"

	"github.com/offheap/offheap/ring"
)

const haproxyConf = `
global
	maxconn 100
defaults
	mode http
	timeout client 30s
	timeout server 30s
	timeout connect 30s
listen fleet
	bind 127.0.0.1:%s
	balance url_param key
	hash-type consistent
%s`

// The ring names the backend that HAProxy chose.
func TestHAProxy(t *testing.T) {
	haproxy := program(t, "haproxy")
	for name, tc := range map[string]struct {
		ids      []string // of every third server
		disabled int
	}{
		"automatic ids":            {},
		"given ids, some disabled": {[]string{"100", "4", "2", "1048676", "2000000"}, 4},
	} {
		t.Run(name, func(t *testing.T) {
			rng := newRand(t)
			nodes := make([]node, 15+rng.IntN(15))
			var servers strings.Builder
			for i := range nodes {
				n := &nodes[i]
				n.Name, n.Weight = namedBackend(t, "tcp", loopback("0")), rng.IntN(1+rng.IntN(257))
				fmt.Fprintf(&servers, "\tserver s%d %s weight %d", i, n.Name, n.Weight)
				if i%3 == 0 && i/3 < len(tc.ids) {
					n.Alias = tc.ids[i/3]
					servers.WriteString(" id " + n.Alias)
				}
				if n.Down = i%2 == 1 && i/2 < tc.disabled; n.Down {
					servers.WriteString(" disabled")
				}
				servers.WriteString("\n")
			}
			port := freePorts(t, 1)[0]
			start(t, port, haproxy, "-db", "-f", writeFile(t, t.TempDir(), "haproxy.cfg", fmt.Sprintf(haproxyConf, port, &servers)))

			r := newRing(t, nodes, ring.Options{Scheme: ring.HAProxy})
			for _, key := range newKeys(rng) {
				chosen, _ := fetch(t, "GET", "http://"+loopback(port)+"/?key="+key)
				if n, _ := r.Get(key); n.Name != chosen {
					t.Fatalf("HAProxy sent %s to %s; the ring says %s", key, chosen, n.Name)
				}
			}
		})
	}
}
