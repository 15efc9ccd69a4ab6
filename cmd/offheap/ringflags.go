package main

import (
	"encoding"
	"flag"
	"strings"

	"github.com/offheap/offheap/ring"
)

// ringFlags are the flags that all the ring commands have.
type ringFlags struct {
	set      *flag.FlagSet
	options  ring.Options
	upstream string
	json     bool
}

// A sizeFlag sets how many points a ring has. A diff has each again for its new ring.
type sizeFlag struct {
	name, usage string
	field       func(*ring.Options) *int
}

var sizeFlags = []sizeFlag{
	{"points", "give a node `N` points for each unit of weight; native and pingora (default 160), and groupcache (default 50)",
		func(o *ring.Options) *int { return &o.PointsPerWeight }},
	{"weight-unit", "count a weight of `N` as one unit; native and pingora (default 1)",
		func(o *ring.Options) *int { return &o.WeightUnit }},
	{"min-ring-size", "at least `N` points in all; grpc and envoy (default 1024)",
		func(o *ring.Options) *int { return &o.MinRingSize }},
	{"max-ring-size", "at most `N` points in all; grpc (default 4096) and envoy (default 8388608)",
		func(o *ring.Options) *int { return &o.MaxRingSize }},
	{"ring-size-cap", "cut both ring sizes to `N`, as GRPC_RING_HASH_CAP does; grpc (default 4096)",
		func(o *ring.Options) *int { return &o.RingSizeCap }},
}

func defineRingFlags(flags *flag.FlagSet) *ringFlags {
	f := &ringFlags{set: flags}
	o := &f.options
	flags.Func("scheme", "place keys as this `scheme` does: "+namesFrom(ring.Native)+"\n"+
		"(default nginx, haproxy or twemproxy for that program's own file, otherwise native)",
		func(s string) error { return o.Scheme.UnmarshalText([]byte(s)) })
	for _, size := range sizeFlags {
		flags.Var((*count)(size.field(o)), size.name, size.usage)
	}
	flags.Func("key-hash", "the `hash` of keys: "+namesFrom(ring.MD5)+"\n"+
		"(the last is HAProxy's balance source; the others are twemproxy's, whose default is fnv1a_64)",
		func(s string) error { return o.KeyHash.UnmarshalText([]byte(s)) })
	flags.StringVar(&o.HashTag, "hash-tag", "", "hash only the part of a key between this `pair` of characters, such as {}; native and twemproxy")
	flags.Var((*count)(&o.MaxPoints), "max-points", "refuse a ring of more than `N` points (default 268435456)")
	flags.StringVar(&f.upstream, "upstream", "", "read nginx's upstream or HAProxy's backend of this `name`, where a configuration has several")
	flags.BoolVar(&f.json, "json", false, "print JSON")
	return f
}

// namesFrom lists the values of one of the ring's enumerations.
func namesFrom[E interface {
	~uint8
	encoding.TextMarshaler
}](first E) string {
	var names []string
	for e := first; ; e++ {
		name, err := e.MarshalText()
		if err != nil {
			return strings.Join(names, ", ")
		}
		names = append(names, string(name))
	}
}
