package interop

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/offheap/offheap/ring"
)

const nginxConf = `
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
	access_log off;
	client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
	upstream fleet {
		server 127.0.0.1:%s backup; # accepted only above hash
		hash $arg_key consistent;
		%s
		keepalive 64;
	}
	server {
		listen 127.0.0.1:%s;
		location / {
			proxy_pass http://fleet;
			proxy_http_version 1.1;
			proxy_set_header Connection "";
		}
	}
}
`

// namedBackend starts an HTTP server that answers with its name, as nginx writes it.
func namedBackend(t *testing.T, network, address string) (name string) {
	l, err := net.Listen(network, address)
	check(t, err)
	if name = l.Addr().String(); network == "unix" {
		name = "unix:" + name
	}
	s := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, name) })}
	go s.Serve(l)
	t.Cleanup(func() { s.Close() })
	return name
}

// The ring, and the command given nginx's own configuration, name the backend
// that nginx chose.
func TestNginx(t *testing.T) {
	nginx, offheap := program(t, "nginx"), build(t, "cmd/offheap")
	for name, down := range map[string]int{"all up": 0, "two down": 2} {
		t.Run(name, func(t *testing.T) {
			dir, err := os.MkdirTemp("", "nginx") // t.TempDir can be too long for a socket
			check(t, err)
			t.Cleanup(func() { os.RemoveAll(dir) })

			rng := newRand(t)
			nodes := []node{{Name: namedBackend(t, "unix", filepath.Join(dir, "socket"))}}
			for range 20 + rng.IntN(20) {
				nodes = append(nodes, node{Name: namedBackend(t, "tcp", loopback("0"))})
			}
			// Three addresses have a second line. Of the last two lines, which may be
			// down, one is the only line of its address.
			nodes = slices.Insert(nodes, len(nodes)-1, nodes[0], nodes[1], nodes[2])
			var servers strings.Builder
			for i := range nodes {
				n := &nodes[i]
				n.Weight, n.Down = 1+rng.IntN(5), i >= len(nodes)-down
				fmt.Fprintf(&servers, "server %q weight=%d max_fails=0", n.Name, n.Weight)
				if n.Down {
					servers.WriteString(" down")
				}
				servers.WriteString(";\n")
			}
			ports := freePorts(t, 2)
			conf := writeFile(t, dir, "nginx.conf", fmt.Sprintf(nginxConf, ports[1], &servers, ports[0]))
			start(t, ports[0], nginx, "-p", dir, "-c", conf, "-e", "stderr")

			r, keys := newRing(t, nodes, ring.Options{Scheme: ring.Nginx}), newKeys(rng)
			printed := ringGet(t, offheap, keys, conf)
			for i, key := range keys {
				chosen, _ := fetch(t, "GET", "http://"+loopback(ports[0])+"/?key="+key)
				if n, _ := r.Get(key); n.Name != chosen || printed[i] != chosen {
					t.Fatalf("nginx sent %s to %s; the ring says %s, and the command %q", key, chosen, n.Name, printed[i])
				}
			}
		})
	}
}
