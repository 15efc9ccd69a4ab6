package interop

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/offheap/offheap/ring"
)

// The servers inherit from two levels of defaults. They have a backup, spare slots,
// a weight of 0, and one address twice.
const balanceConf = `
global
	maxconn 100
defaults base
	mode http
	timeout client 30s
	timeout server 30s
	timeout connect 30s
	hash-type consistent
	balance uri whole depth 1
	default-server weight 7
defaults web from base
frontend front from base
	bind 127.0.0.1:%[1]s accept-proxy
	default_backend fleet
backend other from base
	server a %[3]s
backend fleet from web
	balance %[2]s
	server a %[3]s
	server spare %[4]s backup
	default-server disabled weight 3
	server slot1 %[4]s
	server slot2 %[4]s
	server b "%[5]s" enabled cookie backup # weight 100
	default-server enabled
	server c %[6]s id 2 weight 12
	server d %[7]s weight 0
	server e %[8]s
	server f %[3]s
`

// A probe is one request, and what the manual says that HAProxy hashes of it.
type probe struct {
	client         netip.Addr // as the PROXY protocol gives it; nothing is sent there
	target, header string
	key            string
}

// Each case is a row of the manual's table. The ring, given that key, and the
// command, given the configuration, name the backend that HAProxy chose.
func TestHAProxyBalance(t *testing.T) {
	haproxy, offheap := program(t, "haproxy"), build(t, "cmd/offheap")
	var a [6]string
	for i := range a {
		a[i] = namedBackend(t, "tcp", loopback("0"))
	}
	nodes := []node{
		{Name: a[0], Weight: 7}, {Name: a[1], Weight: 7, Down: true}, {Name: a[1], Weight: 3, Down: true}, {Name: a[1], Weight: 3, Down: true},
		{Name: a[2], Weight: 3}, {Name: a[3], Weight: 12, Alias: "2"}, {Name: a[4]}, {Name: a[5], Weight: 3}, {Name: a[0], Weight: 3},
	}
	for method, newProbe := range map[string]func(w string, rng *rand.Rand) probe{
		"uri":           func(w string, _ *rand.Rand) probe { return probe{target: "/a%20b/" + w + "?q=1", key: "/a%20b/" + w} },
		"uri len 9":     func(w string, _ *rand.Rand) probe { return probe{target: "/" + w + "/b", key: "/" + w} },
		"uri depth 2":   func(w string, _ *rand.Rand) probe { return probe{target: "/a/" + w + "/b", key: "/a/" + w} },
		"uri whole":     func(w string, _ *rand.Rand) probe { return probe{target: "http://h/?q=" + w, key: "http://h/?q=" + w} },
		"uri path-only": func(w string, _ *rand.Rand) probe { return probe{target: "http://h/" + w + "?q", key: "/" + w} },
		"url_param id": func(w string, _ *rand.Rand) probe {
			return probe{target: "/?x=1&id=%20" + w + "&id=2", key: "%20" + w}
		},
		"hdr(X-Key)": func(w string, _ *rand.Rand) probe { return probe{target: "/", header: "A" + w + ", b", key: "A" + w} },
		"hdr(X-Key) use_domain_only": func(w string, _ *rand.Rand) probe {
			return probe{target: "/", header: "www." + w + ".example", key: w}
		},
		"hash req.hdr(X-Key),lower": func(w string, _ *rand.Rand) probe { return probe{target: "/", header: "A" + w, key: "a" + w} },
		"source": func(_ string, rng *rand.Rand) probe {
			v4 := netip.AddrFrom4([4]byte{127, byte(rng.Uint32()), byte(rng.Uint32()), byte(rng.Uint32())})
			v6 := [16]byte{0x20, 0x01, 0x0d, 0xb8}
			for range 4 {
				v6[4+rng.IntN(12)] = byte(rng.Uint32())
			}
			client := []netip.Addr{v4, netip.AddrFrom16(v4.As16()), netip.AddrFrom16(v6)}[rng.IntN(3)]
			return probe{client: client, target: "/", key: client.String()}
		},
	} {
		t.Run(method, func(t *testing.T) {
			port := freePorts(t, 1)[0]
			conf := writeFile(t, t.TempDir(), "haproxy.cfg", fmt.Sprintf(balanceConf, port, method, a[0], a[1], a[2], a[3], a[4], a[5]))
			start(t, port, haproxy, "-db", "-f", conf)

			o := ring.Options{Scheme: ring.HAProxy}
			if method == "source" {
				o.KeyHash = ring.SourceAddress
			}
			r, rng := newRing(t, nodes, o), newRand(t)
			probes, keys := make([]probe, 500), make([]string, 500)
			for i := range probes {
				probes[i] = newProbe(fmt.Sprintf("%08x", rng.Uint32()), rng)
				if keys[i] = probes[i].key; strings.HasPrefix(method, "uri") {
					keys[i] = probes[i].target
				}
			}
			printed := ringGet(t, offheap, keys, conf, "-upstream", "fleet")
			for i, p := range probes {
				chosen := p.send(t, port)
				if n, _ := r.Get(p.key); n.Name != chosen || printed[i] != chosen {
					t.Fatalf("HAProxy sent %+v to %s; the ring says %s, and the command %s", p, chosen, n.Name, printed[i])
				}
			}
		})
	}
}

// send returns the body of the response.
func (p probe) send(t *testing.T, port string) string {
	c, err := net.Dial("tcp", loopback(port))
	check(t, err)
	defer c.Close()
	check(t, c.SetDeadline(time.Now().Add(30*time.Second)))
	from := "UNKNOWN"
	if p.client.Is4() {
		from = fmt.Sprintf("TCP4 %v 127.0.0.1 1024 80", p.client)
	} else if p.client.Is6() {
		from = fmt.Sprintf("TCP6 %v ::1 1024 80", p.client)
	}
	fmt.Fprintf(c, "PROXY %s\r\nGET %s HTTP/1.1\r\nHost: h\r\nX-Key: %s\r\n\r\n", from, p.target, p.header)
	resp, err := http.ReadResponse(bufio.NewReader(c), nil)
	check(t, err)
	body, err := io.ReadAll(resp.Body)
	check(t, err)
	return string(body)
}

// The command knows each parameter that HAProxy lists for a server, and whether
// the next word is its value.
func TestHAProxyServerParameters(t *testing.T) {
	haproxy, offheap := program(t, "haproxy"), build(t, "cmd/offheap")
	keywords, _ := exec.Command(haproxy, "-dKcfg", "-q", "-c", "-f", "/dev/null").Output() // it fails for want of a listener
	parameters := regexp.MustCompile(`(?m)^\tserver <name> <addr> (\S+)( \+-?1)?$`).FindAllStringSubmatch(string(keywords), -1)
	if len(parameters) < 50 {
		t.Fatalf("only %d parameters in:\n%s", len(parameters), keywords)
	}
	conf := "backend b\n"
	for i, p := range parameters {
		if p[2] != "" || p[1] == "usesrc" { // which is listed only as a guard
			p[1] += " 1"
		}
		conf += fmt.Sprintf("server s%d h%d %s weight 5\n", i, i, p[1])
	}
	shares := output(t, exec.Command(offheap, "ring", "shares", "-json", writeFile(t, t.TempDir(), "haproxy.cfg", conf)))
	if n := strings.Count(shares, `"weight":5`); n != len(parameters) {
		t.Errorf("%d of %d servers have their weight: %s", n, len(parameters), shares)
	}
}
