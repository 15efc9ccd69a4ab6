package main

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/offheap/offheap/ring"
)

func TestPlan(t *testing.T) {
	p := invokeJSON[planReport](t, "", "ring plan -nodes 100")[0]
	if p.Points != 16000 || percent(p.IdealCV) != "7.87%" || p.Bytes < 4*p.Points {
		t.Errorf("100 nodes: %+v", p)
	}
	p = invokeJSON[planReport](t, "", "ring plan testdata/nodes.csv -cv 1%")[0]
	fewer := invokeJSON[planReport](t, "", fmt.Sprint("ring plan testdata/nodes.csv -points ", p.PointsPerWeight-1))[0]
	if p.Nodes != 4 || p.Points != 7*int64(p.PointsPerWeight) || p.CV > 0.01 || fewer.CV <= 0.01 {
		t.Errorf("a target of 1%% gave %+v, and one point fewer %+v", p, fewer)
	}
}

func TestSharesAgreeAcrossFormats(t *testing.T) {
	conf := invokeJSON[sharesReport](t, "", "ring shares testdata/nginx.conf")[0]
	list := invokeJSON[sharesReport](t, "", "ring shares -scheme nginx testdata/nodes.csv")[0]
	native := invokeJSON[sharesReport](t, "", "ring shares testdata/nginx.conf -scheme native")[0]
	if conf.Scheme != ring.Nginx || conf.Fingerprint != list.Fingerprint || !slices.Equal(conf.Nodes, list.Nodes) || native.Fingerprint == conf.Fingerprint {
		t.Errorf("configuration %+v\nlist %+v\nnative %+v", conf, list, native)
	}
	for i, fair := range []float64{1. / 6, 2. / 6, 3. / 6, 0} {
		if n := conf.Nodes[i]; n.FairShare != fair || math.Abs(n.Share-fair) > fair/4 {
			t.Errorf("%+v, want about %.3f", n, fair)
		}
	}
}

func TestDiff(t *testing.T) {
	for old, scheme := range map[string]ring.Scheme{"nodes.csv": ring.Native, "nginx.conf": ring.Nginx} {
		d := invokeJSON[diffReport](t, "", "ring diff testdata/"+old+" testdata/grown.txt")[0]
		added := d.Nodes[4]
		if d.Scheme != scheme || added.OldShare != 0 || added.NewShare < 0.2 ||
			math.Abs(d.Moved-added.NewShare) > 1e-9 || math.Abs(d.Moved-d.LeastMoved) > 1e-9 {
			t.Errorf("keys must move only to the new node: %+v", d)
		}
	}
	if d := invokeJSON[diffReport](t, "a\nb\nc\n", "ring diff - -points 1000 -new-points 100")[0]; d.Moved < 0.3 || d.LeastMoved > 0.2 {
		t.Errorf("a tenth of the points: %+v", d)
	}
}

func TestGet(t *testing.T) {
	r, err := ring.New([]ring.Node[int]{
		{Name: "10.0.0.1:11211", Weight: 1}, {Name: "10.0.0.2:11211", Weight: 2},
		{Name: "10.0.0.3:11211", Weight: 3}, {Name: "10.0.0.4:11211", Weight: 1, Down: true},
	}, ring.Options{Scheme: ring.Twemproxy, KeyHash: ring.MD5, HashTag: "{}"})
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	const get = "ring get -scheme twemproxy testdata/nodes.csv -key-hash md5 -hash-tag {}"
	keys, want := []string{"-json", "--"}, ""
	for i := range 50 {
		keys = append(keys, fmt.Sprintf("user{%d}x", i))
	}
	for _, key := range keys {
		node, _ := r.Get(key)
		want += key + "\t" + node.Name + "\n"
	}
	fromArgs, _, _ := invoke("", get+" -- "+strings.Join(keys, " "))
	fromStdin, _, _ := invoke("\uFEFF"+strings.Join(keys, "\r\n\r\n"), get)
	if fromArgs != want || fromStdin != want {
		t.Errorf("from arguments:\n%s\nfrom standard input:\n%s\nwant:\n%s", fromArgs, fromStdin, want)
	}

	p := invokeJSON[placement](t, "", get+" -replicas 9 key")[0]
	if owner, _ := r.Get("key"); p.Node != owner.Name || p.Nodes[0] != p.Node || len(p.Nodes) != 3 {
		t.Errorf("nine replicas on three nodes: %+v", p)
	}
}

func TestNotesGoToStandardError(t *testing.T) {
	stdout, stderr, status := invoke("name,wieght\na,2\n", "ring get - key")
	if status != 0 || stdout != "key\ta\n" || !strings.Contains(stderr, `line 1: column "wieght" is skipped`) {
		t.Errorf("status %d, output %q, errors %q", status, stdout, stderr)
	}
}

func TestUpstreamAppliesToEitherFileOfADiff(t *testing.T) {
	const conf = "upstream u { server a; }\nupstream v { server 10.0.0.1:11211; }"
	if d := invokeJSON[diffReport](t, conf, "ring diff testdata/nodes.csv - -upstream v")[0]; d.Nodes[0].NewShare != 1 {
		t.Errorf("%+v", d)
	}
}

func TestTwemproxysOwnLines(t *testing.T) {
	want := invokeJSON[sharesReport](t, "10.0.0.1:6379 1\n10.0.0.2:6379 9\n", "ring shares - -scheme twemproxy")[0]
	for args, lines := range map[string]string{
		"-scheme twemproxy": "10.0.0.1:6379:1\n10.0.0.2:6379:9\n",
		"":                  " - 10.0.0.1:6379:1\n - 10.0.0.2:6379:9\n",
	} {
		if got := invokeJSON[sharesReport](t, lines, "ring shares - "+args)[0]; got.Fingerprint != want.Fingerprint {
			t.Errorf("%q: %+v, want %+v", lines, got, want)
		}
	}
	// The second file's scheme applies to the first.
	if d := invokeJSON[diffReport](t, "10.0.0.1:6379:1\n", "ring diff - testdata/servers.yml")[0]; len(d.Nodes) != 2 {
		t.Errorf("%+v", d)
	}
}

func TestDiffByAddressAndByAlias(t *testing.T) {
	d := invokeJSON[diffReport](t, "", "ring diff testdata/servers.yml testdata/moved.yml")[0]
	if math.Abs(d.Moved-d.Nodes[1].OldShare) > 1e-9 || d.Moved < 0.5 || d.MovedByAlias == nil || *d.MovedByAlias != 0 {
		t.Errorf("%+v", d)
	}
	if d := invokeJSON[diffReport](t, "", "ring diff testdata/nodes.csv testdata/grown.txt")[0]; d.MovedByAlias != nil {
		t.Errorf("without aliases: %+v", d)
	}
}

func TestEverySchemeAndOption(t *testing.T) {
	cases := map[string]ring.Options{
		"-weight-unit 3":     {WeightUnit: 3},
		"-scheme grpc":       {Scheme: ring.GRPC},
		"-scheme envoy":      {Scheme: ring.Envoy},
		"-scheme HAProxy":    {Scheme: ring.HAProxy},
		"-scheme groupcache": {Scheme: ring.Groupcache},

		"-scheme groupcache -points 7":                     {Scheme: ring.Groupcache, PointsPerWeight: 7},
		"-scheme envoy -min-ring-size 9000":                {Scheme: ring.Envoy, MinRingSize: 9000},
		"-scheme grpc -min-ring-size 10 -max-ring-size 11": {Scheme: ring.GRPC, MinRingSize: 10, MaxRingSize: 11},
		"-scheme grpc -ring-size-cap 100":                  {Scheme: ring.GRPC, RingSizeCap: 100},
	}
	help, _, _ := invoke("", "ring get -h")
	for hash := ring.MD5; hash <= ring.Jenkins; hash++ {
		cases["-scheme twemproxy -key-hash "+hash.String()] = ring.Options{Scheme: ring.Twemproxy, KeyHash: hash}
	}
	const list = "10.0.0.2:80\n10.0.0.1:80\n10.0.0.3:80\n"
	nodes := []ring.Node[int]{{Name: "10.0.0.2:80", Weight: 1}, {Name: "10.0.0.1:80", Weight: 1}, {Name: "10.0.0.3:80", Weight: 1}}
	for flags, o := range cases {
		r, err := ring.New(nodes, o)
		if err != nil {
			t.Fatal(err)
		}
		defer r.Close()
		shares := invokeJSON[sharesReport](t, list, "ring shares - "+flags)[0]
		plan := invokeJSON[planReport](t, list, "ring plan - "+flags)[0]
		got := invokeJSON[placement](t, list, "ring get - key "+flags)[0]
		owner, _ := r.Get("key")
		if shares.Fingerprint != fmt.Sprintf("%016x", r.Fingerprint()) || plan.Points != shares.Points || got.Node != owner.Name {
			t.Errorf("%s: %+v, %+v, %+v", flags, shares, plan, got)
		}
		if !strings.Contains(help, o.Scheme.String()) || !strings.Contains(help, o.KeyHash.String()) {
			t.Errorf("the help lacks part of %s", flags)
		}
	}
}

func TestAliasIsTheSchemesOwnIdentity(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("old.csv", []byte("name,alias\n10.0.0.1:80,7\n10.0.0.2:80,9\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	for _, scheme := range []string{"grpc", "envoy", "haproxy"} {
		d := invokeJSON[diffReport](t, "name,alias\n10.0.1.1:80,7\n10.0.1.2:80,9\n", "ring diff old.csv - -scheme "+scheme)[0]
		if d.Moved != 1 || d.MovedByAlias == nil || *d.MovedByAlias != 0 {
			t.Errorf("%s: %+v", scheme, d)
		}
	}
}

func TestDiffOfRingSizes(t *testing.T) {
	const diff = "ring diff testdata/nodes.csv -scheme envoy -min-ring-size 2000 -new-min-ring-size "
	same, larger := invokeJSON[diffReport](t, "", diff+"2000")[0], invokeJSON[diffReport](t, "", diff+"8000")[0]
	if same.Moved != 0 || larger.Moved < 0.3 {
		t.Errorf("%+v, and %+v", same, larger)
	}
}
