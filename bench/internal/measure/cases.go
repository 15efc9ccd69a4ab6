package measure

import (
	"path"
	"slices"

	"github.com/offheap/offheap/bench/internal/contender"
)

// A Group is the cases that one process can run, and says what their size is.
type Group uint8

const (
	Resident Group = iota // a cache that is 90% full
	Small                 // the same, small enough to stay near the CPU
	Full                  // a cache that has begun to evict
	Paced                 // one goroutine's requests in an open loop, whose rate is the input
	Busy                  // many goroutines' requests in a closed loop
	Planned               // our cache at some GOMAXPROCS; the size is an entry's bytes, and the input its budget
	LongKeys              // a cache of 256-byte keys
	Words                 // OnCache's random keys; the size counts them
	Lines                 // OnCache's lines of text; likewise
	Trace                 // a trace, at a capacity in entries
	Budget                // a trace, at the RSS that a rival takes
	Memory                // a full cache, on its own pages, untimed
	Dense                 // the same; the size is an entry's bytes, and the input its budget
	PartFull              // a cache with room to spare, untimed
	Counted               // a small cache, whose calls are counted in instructions
	Service               // a full cache of structs, behind a loader
	Cold                  // several processes' empty caches, untimed; the size counts keys
	Rings                 // the size counts nodes
)

// Timed reports whether the group's figures depend on time, and so are repeated.
func (g Group) Timed() bool {
	return !slices.Contains([]Group{Trace, Budget, Memory, Dense, PartFull, Counted, Cold}, g)
}

// Latency reports whether the group's cases time each call.
func (g Group) Latency() bool { return g == Paced || g == Busy }

// Levelled reports whether the group's contenders are all given one size of page.
// That would hide the page faults that are part of a library's latency, and is
// not needed where ours is compared with itself.
func (g Group) Levelled() bool { return g.Timed() && !g.Latency() && g != Planned }

// A Case is a workload for one kind of store.
type Case struct {
	Name  string // such as "cache/get-zipf"
	About string
	Group Group
	Main  Metric // the figure that contenders are ranked by
	Rival string // in the Budget group, the peer whose RSS sets our budget

	shape   shape
	admits  func(contender.Contender) bool
	threads func(Job) int
	run     func(*session) error
}

type shape string

const (
	cacheShape   shape = "cache"
	tableShape   shape = "table"
	ringShape    shape = "ring"
	catalogShape shape = "struct"
	fleetShape   shape = "host"
)

// Admits reports whether c takes part in the case.
func (k Case) Admits(c contender.Contender) bool {
	has := map[shape]bool{cacheShape: c.Cache != nil, tableShape: c.Table != nil, ringShape: c.Ring != nil, catalogShape: c.Catalog != nil, fleetShape: c.Fleet != nil}
	return has[k.shape] && k.admits(c)
}

// Shares reports whether one process can run both cases. A latency case has its
// own, so that it inherits no heap and no touched pages.
func (k Case) Shares(other Case) bool {
	return k.Group == other.Group && k.shape == other.shape && k.Rival == other.Rival && !k.Group.Latency()
}

// Cases returns every case. Within a group, each leaves the cache fit for the next.
func Cases() []Case { return slices.Clone(cases) }

// CaseNamed returns the case with that name.
func CaseNamed(name string) (Case, bool) {
	i := slices.IndexFunc(cases, func(k Case) bool { return k.Name == name })
	if i < 0 {
		return Case{}, false
	}
	return cases[i], true
}

// Who takes part.
func readers(c contender.Contender) bool  { return !c.SingleThreaded && c.Role != contender.Empty }
func writers(c contender.Contender) bool  { return readers(c) && stores(c) }
func stores(c contender.Contender) bool   { return c.Role < contender.Floor }
func batchers(c contender.Contender) bool { return readers(c) && c.Batches }
func ours(c contender.Contender) bool     { return readers(c) && c.Ours() }
func soloists(c contender.Contender) bool { return c.SingleThreaded || c.Role == contender.Default }
func bounded(c contender.Contender) bool  { return c.Role <= contender.Peer }

func boundedWriters(c contender.Contender) bool { return bounded(c) && writers(c) }
func servers(c contender.Contender) bool        { return writers(c) || c.Role == contender.Empty }

// Instructions are traced to functions by this build's tables, not another's.
func countable(c contender.Contender) bool { return stores(c) && c.Role != contender.Previous }

// guests names, for each contender that is neither our default nor a peer, the
// cases in which a target or a point of reference needs it.
var guests = map[string][]string{
	"offheap-single":  {"solo-*", "instructions"},
	"offheap-prefix":  {"miss-long"},
	"offheap-popular": {"latency-hot"},
	"offheap-ttl":     {"instructions", "table/get-*"},
	"offheap-shared":  {"cold-start"},
	"offheap-word":    shapeCases,
	"offheap-wide":    shapeCases,
	"previous-word":   shapeCases,
	"previous-wide":   shapeCases,
	"previous":        {"get-*", "small-*", "mixed", "gc", "latency-*", "cpu-*", "evict", "churned-*", "memory", "density", "kept", "trace*"},
	"floor":           {"get-*", "small-*"},
	"empty":           {"latency-*"},
	"xsync":           {"get-*", "hot-key"},
}

var shapeCases = []string{"get-*", "mixed", "evict", "memory"}

// Usual reports whether c takes part in the case without being asked for by name.
func (k Case) Usual(c contender.Contender) bool {
	return c.Role == contender.Default || c.Role == contender.Peer || slices.ContainsFunc(guests[c.Name], func(pattern string) bool {
		whole, _ := path.Match(pattern, k.Name)
		part, _ := path.Match(pattern, path.Base(k.Name))
		return whole || part
	})
}

// How many threads they get.
func one(Job) int      { return 1 }
func many(j Job) int   { return j.Threads }
func paired(j Job) int { return j.Inserters + j.Finders }
func crowd(Job) int    { return busyGoroutines }
func host(Job) int     { return coldProcesses * coldCallers }

var cases = slices.Concat(serviceCases(cacheShape), serviceCases(tableShape), otherCases())

func newCase(sh shape, name string, g Group, main Metric, admits func(contender.Contender) bool,
	threads func(Job) int, run func(*session) error, about string) Case {
	return Case{
		Name: string(sh) + "/" + name, About: about, Group: g, Main: main,
		shape: sh, admits: admits, threads: threads, run: run,
	}
}

func serviceCases(sh shape) []Case {
	zipf, uniform := (*session).zipfKeys, (*session).uniformKeys
	return []Case{
		newCase(sh, "get-zipf", Resident, Rate, readers, many, get(zipf), "Zipf reads"),
		newCase(sh, "get-uniform", Resident, Rate, readers, many, get(uniform), "Uniform reads"),
		newCase(sh, "batch-zipf", Resident, Rate, batchers, many, getBatches(zipf), "Zipf reads in batches of 32"),
		newCase(sh, "batch-uniform", Resident, Rate, batchers, many, getBatches(uniform), "Uniform reads in batches of 32"),
		newCase(sh, "solo-get-zipf", Resident, Rate, soloists, one, get(zipf), "Zipf reads on one goroutine"),
		newCase(sh, "solo-get-uniform", Resident, Rate, soloists, one, get(uniform), "Uniform reads on one goroutine"),
		newCase(sh, "hot-key", Resident, Rate, readers, many, get((*session).hotKey), "Reads of one key"),
		newCase(sh, "mixed", Resident, Rate, writers, many, mixed, "75% reads and 25% overwrites, both Zipf"),

		newCase(sh, "small-zipf", Small, Rate, readers, many, get(zipf), "Zipf reads of a small cache"),
		newCase(sh, "small-uniform", Small, Rate, readers, many, get(uniform), "Uniform reads of a small cache"),
		newCase(sh, "small-mixed", Small, Rate, writers, many, mixed, "75% reads and 25% overwrites of a small cache"),
		newCase(sh, "small-evict", Small, Rate, writers, many, evict, "Evicting inserts into a small cache"),

		newCase(sh, "gc", Full, GCTime, writers, many, garbage, "Zipf reads that each leave 512 bytes of garbage"),
		newCase(sh, "evict", Full, Rate, writers, many, evict, "Evicting inserts"),
		newCase(sh, "solo-evict", Full, Rate, soloists, one, evict, "Evicting inserts on one goroutine"),

		newCase(sh, "latency-through", Paced, Set.At(99), servers, one, latencyThrough, "Zipf reads that refill their misses"),
		newCase(sh, "latency-renewed", Paced, Response.At(99.9), servers, one, latencyRenewed, "New keys after TTLs were renewed"),
		newCase(sh, "latency-hot", Paced, Response.At(99.9), servers, one, latencyHot, "New keys when every entry is hot"),
		newCase(sh, "latency-cold", Paced, Response.At(99.9), servers, one, latencyCold, "New keys into a new cache"),
		newCase(sh, "latency-busy", Busy, Set.At(99.99), servers, crowd, latencyBusy, "75% reads and 25% overwrites on busy goroutines"),

		newCase(sh, "memory", Memory, EntryBytes, writers, many, memory, "Resident memory after four capacities of new keys"),
		newCase(sh, "instructions", Counted, EvictInstructions, countable, one, instructions, "Instructions a call"),
	}
}

func otherCases() []Case {
	atRSS := func(rival string) Case {
		admits := func(c contender.Contender) bool {
			return c.Name == rival || c.Role == contender.Default || c.Name == "previous"
		}
		k := newCase(cacheShape, "trace-"+rival, Budget, Hit, admits, one, replayBytes,
			"Hit ratio on traces, in the RSS that "+rival+" takes for a 64 MiB budget")
		k.Rival = rival
		return k
	}
	return []Case{
		newCase(tableShape, "churned-zipf", Full, Rate, writers, many, getChurned(zipfExponent), "Zipf reads after four capacities of new keys"),
		newCase(tableShape, "churned-uniform", Full, Rate, writers, many, getChurned(0), "Uniform reads after four capacities of new keys"),
		newCase(tableShape, "churned-miss", Full, Rate, writers, many, missChurned, "Misses after four capacities of new keys"),
		newCase(cacheShape, "density", Dense, Density, boundedWriters, one, density, "Entries held for each MiB of RSS"),
		newCase(cacheShape, "kept", PartFull, Kept, boundedWriters, one, kept, "Live keys kept by a part-full cache, under rewrites and mixed TTLs"),
		newCase(cacheShape, "miss-long", LongKeys, Rate, ours, many, missLong, "Misses with 256-byte keys"),
		newCase(cacheShape, "cpu-2-procs", Planned, SetCPU, ours, one, planned(2), "Evicting inserts on one goroutine, at GOMAXPROCS=2"),
		newCase(cacheShape, "cpu-64-procs", Planned, SetCPU, ours, one, planned(64), "Evicting inserts on one goroutine, at GOMAXPROCS=64"),
		newCase(tableShape, "oncache-single", Words, Rate, stores, one, onCache, "OnCache's random keys on one thread"),
		newCase(tableShape, "oncache-multi", Words, Rate, writers, paired, onCache, "OnCache's random keys on several threads"),
		newCase(cacheShape, "oncache-single", Lines, Rate, stores, one, onCache, "OnCache's lines of text on one thread"),
		newCase(cacheShape, "oncache-multi", Lines, Rate, writers, paired, onCache, "OnCache's lines of text on several threads"),
		newCase(tableShape, "trace", Trace, Hit, boundedWriters, one, replayWords, "Hit ratio on traces, at a capacity in entries"),
		atRSS("fastcache"),
		atRSS("freecache"),
		newCase(catalogShape, "service", Service, Rate, bounded, many, serveStructs, "Requests that read structs through a loader, and leave garbage"),
		newCase(catalogShape, "instructions", Counted, HitInstructions, countable, one, instructions, "Instructions a call, with structs as keys and values"),
		newCase(fleetShape, "cold-start", Cold, SourceCalls, ours, host, coldStart, "Calls of the source when 8 processes start cold on the same keys"),
		newCase(ringShape, "get", Rings, Rate, bounded, many, ringGet, "Ring lookups of 40-byte keys"),
	}
}
