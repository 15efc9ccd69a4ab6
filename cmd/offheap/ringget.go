package main

import (
	"bufio"
	"cmp"
	"flag"
	"fmt"
	"io"
	"net/netip"
	"strings"

	"github.com/offheap/offheap/ring"
)

// A placement is one line of ring get. The JSON names are permanent.
type placement struct {
	Key   string   `json:"key"`
	Node  string   `json:"node"`
	Nodes []string `json:"nodes"` // Node, and then the others that -replicas asks for
}

func defineRingGet(flags *flag.FlagSet) action {
	f := defineRingFlags(flags)
	replicas := count(1)
	flags.Var(&replicas, "replicas", "print up to `N` nodes for each key, in the order of failover")
	return func(c console, operands []string) error {
		switch {
		case len(operands) == 0:
			return usageError("give a file of nodes")
		case len(operands) == 1 && operands[0] == "-":
			return usageError("the nodes and the keys cannot both come from standard input")
		}
		file, r, err := f.open(c, operands[0])
		if err != nil {
			return err
		}
		defer r.Close()

		out := bufio.NewWriter(c.out)
		answer := func(key string) error {
			if f.options.KeyHash == ring.SourceAddress && !isAddress(key) {
				return fmt.Errorf("key %.80q is not an IP address, which is what balance source hashes", key)
			}
			nodes := firstNodes(r, file.balance.Key(key), int(replicas))
			if len(nodes) == 0 {
				return file.allDown()
			}
			if f.json {
				return printJSON(out, placement{key, nodes[0], nodes})
			}
			_, err := fmt.Fprintf(out, "%s\t%s\n", key, strings.Join(nodes, "\t"))
			return err
		}
		if len(operands) == 1 {
			err = eachLine(flushingReader{c.in, out}, bufio.MaxScanTokenSize, answer)
		}
		for i := 1; i < len(operands) && err == nil; i++ {
			err = answer(operands[i])
		}
		return cmp.Or(err, out.Flush())
	}
}

func isAddress(key string) bool {
	_, bareErr := netip.ParseAddr(key)
	_, portErr := netip.ParseAddrPort(key)
	return bareErr == nil || portErr == nil
}

func firstNodes(r *ring.Ring[struct{}], key string, n int) (names []string) {
	for node := range r.Walk(key) {
		if names = append(names, node.Name); len(names) == n {
			break
		}
	}
	return names
}

// A flushingReader writes out the answers so far before it waits for more keys,
// so that someone who types a key sees its node at once.
type flushingReader struct {
	r   io.Reader
	out *bufio.Writer
}

func (f flushingReader) Read(p []byte) (int, error) {
	if err := f.out.Flush(); err != nil {
		return 0, err
	}
	return f.r.Read(p)
}
