package ring

import (
	"cmp"
	"iter"
)

// A Scheme says where the points of a node lie and how keys are hashed. No
// scheme's placement will ever change.
type Scheme uint8

const (
	// Native hashes with XXH64 and shares colliding points out evenly. A name is
	// any text. Answers do not depend on the order of the nodes, and a node that
	// is down is as if removed.
	Native Scheme = iota

	// Nginx answers as nginx's "hash KEY consistent". A name is the address in
	// the server line. Where nginx gives up hashing for round robin (on an empty
	// key, or after 21 points of servers that are down), this scheme goes on.
	// The first node listed wins a tie, as in nginx under glibc's sort. A node that
	// is down is skipped, with the ties that it won. A repeated name has its
	// heaviest node's points, and is up if any of its nodes is.
	Nginx

	// Pingora answers as version 2 of pingora-ketama's ring. A name is "ip:port"
	// or "[ip6]:port". Health and repeated names are as under Nginx. Version 1,
	// Pingora's default, has the same points at 160 a weight, but an unstable sort
	// decides its ties, so it may differ on the keys of a point that two nodes share.
	Pingora

	// Twemproxy answers as twemproxy's "distribution: ketama". A name is
	// "host:port" or the path of a socket, or any text if the node has an Alias.
	// Brackets around an IPv6 host are not hashed. A node that is down counts as
	// ejected.
	Twemproxy

	// Libmemcached answers as libmemcached with MEMCACHED_BEHAVIOR_KETAMA_WEIGHTED.
	// A name is "host:port", a host on port 11211, or the path of a socket. A
	// socket that was added as a host, as by PHP's addServer, needs its path as
	// its Alias too: that hashes "/path", where memcached_server_add_unix_socket and
	// PHP's addServers hash "/path:0". A node that is down counts as ejected.
	// PHP's OPT_LIBKETAMA_COMPATIBLE turns this behaviour on; unweighted ketama
	// places keys differently.
	Libmemcached

	// GRPC answers as gRPC-Go's ring_hash policy. A name is the endpoint's first
	// address, and an Alias its hash key. A weight of 0 counts as 1. A node that
	// is down keeps its points, and is passed over. A key is the hashed header's
	// values, joined by commas. The numbers of points are those of a plain amd64
	// build: for arm64 or GOAMD64=v3, gRPC fuses a multiplication with an addition,
	// and in some fleets gives a point to another node.
	GRPC

	// Envoy answers as Envoy's RING_HASH policy with XX_HASH, outside panic mode.
	// A name is the host's "ip:port", and an Alias its hash_key, or its host name
	// under use_hostname_for_hashing. The order of the nodes matters. A node that
	// is down counts as ejected, and a weight of 0 among others is refused.
	//
	// By default Envoy panics when fewer than half its hosts are healthy, and uses
	// them all: build the ring with no node Down to match. Its retry steps one point
	// on, and may meet the same host, whereas a walk names each once.
	Envoy

	// HAProxy answers as HAProxy 2.6's "hash-type consistent", where a key goes to
	// the nearest point on either side. Names are not hashed: a node's points come
	// from its id, which is its Alias or else follows from its place in the list.
	// Weights go up to 256, and one of 0 among others gets no keys. A node that is
	// down is as if disabled; list a backup server as one, since it takes an id.
	// A key is what the "balance" method hashes: under "uri", the part before any
	// "?". "balance source" needs [SourceAddress].
	//
	// A walk gives the servers that would get the key as each goes down, whereas
	// "option redispatch" always goes clockwise. HAProxy from 3.0 placed points
	// differently by accident, until a fix in October 2025.
	HAProxy

	// Groupcache answers as groupcache's consistenthash with CRC-32. A name is the
	// peer's URL. There are no weights, and a node that is down is as if removed.
	// The last node listed wins a tie.
	Groupcache
)

// placements describes each Scheme. A new one needs a constant above, a line
// here and a file of its own.
var placements = [...]*placement{
	Native:       &nativePlacement,
	Nginx:        &nginxPlacement,
	Pingora:      &pingoraPlacement,
	Twemproxy:    &twemproxyPlacement,
	Libmemcached: &libmemcachedPlacement,
	GRPC:         &grpcPlacement,
	Envoy:        &envoyPlacement,
	HAProxy:      &haproxyPlacement,
	Groupcache:   &groupcachePlacement,
}

// A placement is all that sets one scheme apart from the others. Users' data is
// placed by it, so nothing that it refers to may ever change its results.
type placement struct {
	name     string
	keyHash  algorithm // unless Options.KeyHash names another
	settings setting   // those that the scheme has

	// emptyKeyIsZero says that the empty key is put at 0 and not hashed.
	emptyKeyIsZero bool

	// pointsPerWeight is the default of that option, or 0 if it has no meaning.
	pointsPerWeight int

	// resolve, if set, checks the scheme's own options and fills in their defaults.
	resolve func(o *Options) error

	// parse checks m's name and its alias, if any, and sets its seed and label.
	parse func(m *member, alias string) error

	// repeats says whether several members may have one name.
	repeats repeatRule

	// weigh checks m's weight, and may replace it. Nil means atLeastOne.
	weigh func(m *member) error

	// allot sets the number of points of each member that takes part.
	allot func(members iter.Seq2[int, *member], o Options) error

	// relative says that what allot gives a member can depend on the others.
	relative bool

	// ejects says that a node that is down takes no part in allot, so that a change
	// of health needs a new ring.
	ejects bool

	// fill writes the next points of a member. A scheme whose points have 64 bits
	// has point64 in its place, which returns the point of a given index.
	fill    func(m *member, c *chunk)
	point64 func(m *member, index int64) uint64

	// order compares two members that both have a point at hash, winner first. It
	// must not depend on the other members, so that it holds in every subset.
	order func(members []member, i, j int, hash uint32) int

	// discardsTies says that only the first of several equal points exists, so
	// that it does not pass to the second when its node is down.
	discardsTies bool

	// nearest says that a key belongs to the nearest point, not the next.
	nearest bool
}

// A setting is one of the options and fields that only some schemes have.
type setting uint8

const (
	hasAlias setting = 1 << iota
	hasPointsPerWeight
	hasWeightUnit
	hasKeyHash
	hasHashTag
	hasRingSizes
	hasRingSizeCap
	hasSourceAddress
)

func (p *placement) has(s setting) bool { return p.settings&s != 0 }

// A chunk is as many of a member's points as are generated at a time.
type chunk struct {
	points   []uint32 // to be filled; its capacity is a multiple of four
	first    int64    // the index of points[0] among the member's
	previous uint32   // the point before that, or 0
	buf      [512]uint32
}

// generate calls emit with m's points, or with the high halves of 64-bit points.
func (p *placement) generate(m *member, c *chunk, emit func(points []uint32)) {
	for c.first, c.previous = 0, 0; c.first < m.points; c.first += int64(len(c.buf)) {
		c.points = c.buf[:min(m.points-c.first, int64(len(c.buf)))]
		if p.point64 == nil {
			p.fill(m, c)
		} else {
			for i := range c.points {
				c.points[i] = uint32(p.point64(m, c.first+int64(i)) >> 32)
			}
		}
		c.previous = c.points[len(c.points)-1]
		emit(c.points)
	}
}

// firstListed is the order in which the nodes were given to New.
func firstListed(_ []member, i, j int, _ uint32) int { return cmp.Compare(i, j) }

// shortestLabel orders members by the length of their labels, and then by bytes.
func shortestLabel(members []member, i, j int, _ uint32) int {
	a, b := members[i].label, members[j].label
	return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

var schemeNames = func() (names []string) {
	for _, p := range placements {
		names = append(names, p.name)
	}
	return names
}()

// String returns the scheme's name in lower case.
func (s Scheme) String() string { return enumString("Scheme", schemeNames, s) }

// MarshalText returns the scheme's name in lower case.
func (s Scheme) MarshalText() ([]byte, error) { return enumText("scheme", schemeNames, s) }

// UnmarshalText accepts a scheme's name in any letter case.
func (s *Scheme) UnmarshalText(text []byte) error { return parseEnum("scheme", schemeNames, s, text) }
