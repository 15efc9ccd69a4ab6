package ring

import (
	"crypto/md5"
	"encoding/binary"
	"iter"
	"strconv"
	"strings"
)

// This file has what Twemproxy and Libmemcached both took from libketama.

// ketamaLabel returns the text that is hashed for "host:port". Both programs leave
// out the default port, and write IPv6 without brackets. Only libmemcached writes
// the port afresh, which drops any zeros before it.
func ketamaLabel(name string, rewritePort bool) (string, error) {
	const defaultPort = 11211
	host, digits, _ := cutNumber(name)
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		host = host[1 : len(host)-1]
	}
	port, err := strconv.ParseUint(digits, 10, 16)
	switch {
	case err != nil || port == 0 || !isHost(host):
		return "", explain(name, "the scheme needs host:port, with a port from 1 to 65535, or the path of a socket")
	case port == defaultPort:
		return host, nil
	case rewritePort:
		digits = strconv.Itoa(int(port))
	}
	return host + ":" + digits, nil
}

// allotKetama shares 160 points a node out by weight, in digests of four. The
// originals round to single precision after every step, and it shows: 25 equal
// nodes get 39 digests each, not 40.
func allotKetama(members iter.Seq2[int, *member], _ Options) error {
	nodes, weight, err := sumWeights(members)
	if err != nil {
		return err
	}
	for _, m := range members {
		share := float32(float32(m.weight) / float32(weight))
		digests := float32(float32(float32(share*160)/4) * float32(nodes))
		m.points = 4 * int64(digests)
	}
	return nil
}

// fillKetama takes four points from the MD5 of each of "label-0", "label-1", ...
func fillKetama(m *member, c *chunk) {
	prefix, counter := append(append(make([]byte, 0, 128), m.label...), '-'), c.first/4
	for dst := c.points; len(dst) >= 4; dst = dst[4:] {
		sum := md5.Sum(strconv.AppendInt(prefix, counter, 10))
		for i := range 4 {
			dst[i] = binary.LittleEndian.Uint32(sum[4*i:])
		}
		counter++
	}
}
