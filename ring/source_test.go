package ring_test

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"testing"

	"github.com/offheap/offheap/ring"
)

var bySource = ring.Options{Scheme: ring.HAProxy, KeyHash: ring.SourceAddress}

// If this fails, users' keys have moved: mend the code, never these figures.
func TestGoldenSourceAddress(t *testing.T) {
	r, got := build(t, fleet(12, 0, 0), bySource), ""
	for _, key := range []string{"192.0.2.1", "2001:db8::1", "::ffff:192.0.2.1", "no address"} {
		got += fmt.Sprintf("%08x ", r.Hash(key))
	}
	if got += fmt.Sprintf("%016x", r.Fingerprint()); got != "3f69eb3d 626cb2a8 50c48aef 5fcb8358 93766f2f25b8c3b6" {
		t.Errorf("got %s", got)
	}
}

// An address, however it is written, hashes as the IPv4 address that is the XOR of
// its words.
func FuzzSourceAddress(f *testing.F) {
	for _, s := range []string{"192.0.2.1", "::", "::1", "1::", "1:2::3", "1::2:3", "2001:DB8:a:b:c:d:e:f", "::ffff:192.0.2.1",
		"1::2:3:192.0.2.1", "1:2:3:4:5:6:192.0.2.1", "::192.0.2.1", "fe80::1%eth0", "", "[", "a:b"} {
		f.Add(s)
	}
	r := must(ring.New(fleet(1, 0, 0), bySource))
	defer r.Close()
	f.Fuzz(func(t *testing.T, text string) {
		got := r.Hash(text)
		address, err := netip.ParseAddr(text)
		if err != nil {
			return
		}
		var word uint32
		for b := address.AsSlice(); len(b) > 0; b = b[4:] {
			word ^= binary.BigEndian.Uint32(b)
		}
		want := r.Hash(netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, word))).String())
		if withPort := netip.AddrPortFrom(address, 443).String(); got != want || r.Hash(withPort) != want {
			t.Errorf("%s hashes to %08x and %s to %08x, want %08x", text, got, withPort, r.Hash(withPort), want)
		}
	})
}

func TestSourceAddressDoesNotAllocate(t *testing.T) {
	r, key := build(t, fleet(3, 0, 0), bySource), []byte("[2001:db8::192.0.2.1]:443")
	if n := testing.AllocsPerRun(100, func() { r.Get(string(key)) }); n != 0 {
		t.Errorf("Get allocates %v times", n)
	}
}
