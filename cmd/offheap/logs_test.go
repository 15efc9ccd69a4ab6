package main

import (
	"os"
	"strings"
	"testing"

	"github.com/offheap/offheap/cmd/offheap/internal/replay"
)

func TestLogsAsServersWriteThem(t *testing.T) {
	for args, want := range map[string]float64{
		"requests.jsonl -key uri -size size -time ts -op method":       0.8,
		"w3c.log -key cs-uri-stem":                                     0.2,
		"w3c-restarted.log -key cs-uri-stem -size sc-bytes -time time": 0.2,
		"vhosts.log -format access-log":                                0,
		"disk.csv -key 2,3,5 -size 6 -op 4":                            0.2,
		"leases.csv -key key -op op -size size":                        0.5,
	} {
		if r := invokeJSON[replay.Result](t, "", "replay -policy fifo testdata/"+args)[0]; r.HitRatio != want {
			t.Errorf("%s: a hit ratio of %v, want %v", args, r.HitRatio, want)
		}
	}
}

func TestTheFlagsThatANoteOffersWork(t *testing.T) {
	for file, want := range map[string]float64{"requests.jsonl": 0.8, "w3c.log": 0.2, "w3c-restarted.log": 0.2} {
		_, stderr, _ := invoke("", "replay -policy fifo testdata/"+file)
		_, flags, offered := strings.Cut(stderr, ", as in ")
		if !offered {
			t.Fatalf("%s: errors %q", file, stderr)
		}
		if r := invokeJSON[replay.Result](t, "", "replay -policy fifo testdata/"+file+" "+strings.TrimRight(flags, ")\n"))[0]; r.HitRatio != want || r.ByteHitRatio == nil {
			t.Errorf("%s with %s: %+v", file, flags, r)
		}
	}
}

func TestNoKeyIsOfferedWithoutAHeading(t *testing.T) {
	for file, want := range map[string]string{
		"disk.csv":  `2 "web" (1), 3 "0" (1), 4 "Read" (1), 5 "409604096" (8)`,
		"proxy.log": `3 "192.0.2.1" (1)`,
	} {
		if _, stderr, _ := invoke("", "replay -policy fifo testdata/"+file); !strings.Contains(stderr, want) || strings.Contains(stderr, "as in") {
			t.Errorf("%s: errors %q", file, stderr)
		}
	}
}

func TestACopyOfALiveLog(t *testing.T) {
	log, err := os.ReadFile("testdata/requests.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for _, sizes := range []string{"-entries 10", "-sweep"} {
		stdout, stderr, status := invoke(string(log)+`{"ts":17`, "replay - -key uri -policy fifo "+sizes)
		if status != 0 || !strings.Contains(stdout, "80.00%") || strings.Count(stderr, "line 11") != 1 || !strings.Contains(stderr, "cut short") {
			t.Errorf("%s: status %d, output %q, errors %q", sizes, status, stdout, stderr)
		}
	}
}
