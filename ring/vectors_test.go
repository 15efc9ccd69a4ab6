package ring_test

import (
	"compress/gzip"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/offheap/offheap/internal/testenv"
	"github.com/offheap/offheap/ring"
)

// TestVectors checks the answers recorded from the programs themselves.
// Under -tags purego it checks the Go search in place of the AVX2 one.
func TestVectors(t *testing.T) {
	var files []string
	for dir, want := range map[string]int{"ring-vectors": 14, "more-ring-vectors": 19} {
		found := must(filepath.Glob(filepath.Join(testenv.Shared(t, dir), "*.json.gz")))
		if files = append(files, found...); len(found) < want {
			t.Fatalf("found %d fleets in %s, want %d", len(found), dir, want)
		}
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			var v struct {
				Settings struct {
					Format, Names, Hash string
					MinSize             int                    `json:"min_ring_size"`
					MaxSize             int                    `json:"max_ring_size"`
					Size                int64                  `json:"points"`
					HashKeys            map[string]string      `json:"hash_keys"`
					IDs                 map[string]json.Number `json:"server_ids"`
					Close               [][2]string            `json:"lookups_needing_64_bits"`
					Points              int                    `json:"point_multiple"`
					Tag                 string                 `json:"hash_tag"`
					RoundRobin          []string               `json:"round_robin_keys"`
				}
				Nodes   []node
				Lookups [][2]string
			}
			f := must(os.Open(file))
			defer f.Close()
			check(t, json.NewDecoder(must(gzip.NewReader(f))).Decode(&v))
			o := ring.Options{PointsPerWeight: v.Settings.Points, HashTag: v.Settings.Tag, MinRingSize: v.Settings.MinSize, MaxRingSize: v.Settings.MaxSize}
			check(t, o.Scheme.UnmarshalText([]byte(strings.TrimSuffix(v.Settings.Format, "-v2"))))
			if o.Scheme == ring.Twemproxy {
				check(t, o.KeyHash.UnmarshalText([]byte(v.Settings.Hash)))
			}
			for i, n := range v.Nodes {
				v.Nodes[i].Alias = v.Settings.HashKeys[n.Name] + v.Settings.IDs[n.Name].String()
				if v.Settings.Names == "alias" {
					v.Nodes[i].Alias = n.Name
				}
			}
			r := build(t, v.Nodes, o)
			rings := []*intRing{r, must(ring.Reshaped(r, 32, 0)), must(ring.Reshaped(r, 32, 7))}
			if o.Scheme != ring.GRPC {
				rings = append(rings, must(ring.Reshaped(r, 24, 0)))
			} else if got := r.Stats().Points; got != v.Settings.Size {
				t.Errorf("%d points, want %d", got, v.Settings.Size)
			}
			for _, r := range rings {
				defer r.Close()
				for _, l := range append(v.Lookups, v.Settings.Close...) {
					if got := nameOf(r.Get(l[0])); got != l[1] {
						t.Fatalf("%d-bit points: Get(%q) = %q, want %q", r.Stats().PointBits, l[0], got, l[1])
					}
				}
				for _, key := range v.Settings.RoundRobin {
					if _, ok := r.Get(key); !ok {
						t.Errorf("Get(%q) missed where nginx turns to round robin", key)
					}
				}
			}
		})
	}
}
