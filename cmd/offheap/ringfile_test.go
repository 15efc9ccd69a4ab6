package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/offheap/offheap/ring"
)

func TestHAProxyConfiguration(t *testing.T) {
	conf := invokeJSON[sharesReport](t, "", "ring shares testdata/haproxy.cfg -upstream pool")[0]
	list := invokeJSON[sharesReport](t, "192.0.2.1:80\n192.0.2.2:80\n", "ring shares - -scheme haproxy")[0]
	if conf.Scheme != ring.HAProxy || conf.Fingerprint != list.Fingerprint {
		t.Errorf("configuration %+v\nlist %+v", conf, list)
	}
}

const bySource = "backend b\n balance source\n hash-type consistent\n server a 192.0.2.1:80\n server b 192.0.2.2:80\n"

func TestGetFollowsHAProxysBalance(t *testing.T) {
	const list = "192.0.2.1:80\n192.0.2.2:80\n"
	var paths, uris, addresses string
	for i := range 30 {
		paths, uris, addresses = paths+fmt.Sprint(" /p", i), uris+fmt.Sprintf(" /p%d?q=%d", i, i), addresses+fmt.Sprint(" 198.51.100.", i)
	}
	nodes := func(stdin, args string) (all string) {
		for _, p := range invokeJSON[placement](t, stdin, "ring get "+args) {
			all += p.Node + " "
		}
		return all
	}
	if got, want := nodes("", "testdata/haproxy.cfg"+uris), nodes(list, "- -scheme haproxy"+paths); got != want {
		t.Errorf("balance uri: %s, want %s", got, want)
	}
	got, want := nodes(bySource, "-"+addresses), nodes(list, "- -scheme haproxy -key-hash source"+addresses)
	if got != want || got == nodes(list, "- -scheme haproxy"+addresses) {
		t.Errorf("balance source: %s, want %s", got, want)
	}
}

func TestRepeatedAddresses(t *testing.T) {
	for _, scheme := range []string{"haproxy", "nginx", "pingora", "libmemcached", "groupcache"} {
		r := invokeJSON[sharesReport](t, "", "ring shares testdata/slots.txt -scheme "+scheme)[0]
		if len(r.Nodes) != 3 || !r.Nodes[1].Down || r.Nodes[0].FairShare != 0.5 {
			t.Errorf("%s: %+v", scheme, r)
		}
	}
	slots := invokeJSON[sharesReport](t, "", "ring shares testdata/slots.txt -scheme haproxy")[0]
	if ids := invokeJSON[sharesReport](t, "name,alias\n192.0.2.1:80,1\n192.0.2.2:80,4\n", "ring shares - -scheme haproxy")[0]; slots.Fingerprint != ids.Fingerprint {
		t.Errorf("each slot must take an id: %+v, want %+v", slots, ids)
	}

	const servers = "- 10.0.0.1:6379:1 alpha\n- 10.0.0.1:6379:2 beta\n- 10.0.0.2:6379:1 gamma\n"
	r := invokeJSON[sharesReport](t, servers, "ring shares -")[0]
	if n := r.Nodes[0]; len(r.Nodes) != 2 || n.Weight != 3 || n.FairShare != 0.75 || n.Share < 0.7 || n.Share > 0.8 {
		t.Errorf("twemproxy: %+v", r)
	}
	if d := invokeJSON[diffReport](t, servers, "ring diff - testdata/servers.yml")[0]; len(d.Nodes) != 2 || d.MovedByAlias == nil {
		t.Errorf("twemproxy: %+v", d)
	}

	for list, noted := range map[string]bool{"a\nb\na\n": true, "a down\nb\na down\n": false} {
		if _, stderr, status := invoke(list, "ring shares - -scheme nginx"); status != 0 || strings.Contains(stderr, `line 3: "a" is also on line 1`) != noted {
			t.Errorf("%q: status %d, errors %q", list, status, stderr)
		}
	}
}
