package main

// details has what -h prints after a command's flags.
var details = map[string]string{
	"replay":      replayHelp,
	"cache stats": "\nJSON: max_bytes, policy, uselessness, hash, handles, entries, bytes_used, bytes_mapped, hits, misses, sets,\nloads, load_errors, loads_dropped, evictions, index_evictions, expirations, recoveries, discarded.\n",
	"cache keys":  "\nJSON: key, quoted as in the plain list.\n",
	"cache get":   "\nJSON: key, size, value, and ttl_seconds, which is null for none.\n",
	"cache delete": "\nA key that is not there is no error. If one is badly quoted, nothing is deleted.\n" +
		"\nJSON: keys, the number that were given, and deleted.\n",
	"cache copy": "\nJSON: entries, in the old cache, and copied.\n",
	"ring plan": nodesHelp + "\nJSON: scheme, nodes, points_per_weight (0 under the schemes that share a total out), points, point_bits,\n" +
		"bytes, build_bytes, cv, and ideal_cv, which leaves out collisions.\n",
	"ring shares": nodesHelp + "\nJSON: scheme, points, bytes, cv, fingerprint, and nodes, each with name, weight, down, share and fair_share.\n",
	"ring diff": nodesHelp + "\nJSON: scheme, moved, least_moved, moved_by_alias if there are aliases, and nodes, each with name,\n" +
		"old_share and new_share.\n",
	"ring get": nodesHelp + "\nJSON: key, node, and nodes, which begins with node.\n",
}

const replayHelp = `
Cells:
  -size  Empty or - means 100.
  -ttl   Seconds, or a time such as 5m. Empty, -, 0 and -1 mean none.
  -time  A blank may stand for a date's T, and its zone may be left out.
  Tabs, semicolons, commas, bars and blanks are tried in that order. A row may have 1 MiB.

Operations, in any letter case:
  get gets mget get_lease head read r; SCSI's 28 88             hits or misses; a miss stores the value
  set setex set_lease put post write w insert update; 2a 8a     stores the value
  add setnx                                                     stores it if the key has none
  replace cas                                                   stores it if the key has one
  append prepend incr decr patch                                uses the entry, and leaves its size and deadline
  delete del remove unlink purge                                removes the key
  options connect trace pri -; WebDAV's, such as propfind       skipped, with a note

JSON, one object a line:
  policy, nodes, entries, bytes   what was replayed; one of the last two is 0
  requests, hits, hit_ratio       the reads, and those that hit
  writes, deletes                 the other operations
  byte_hit_ratio                  the part of the bytes asked for that hit; absent if the trace has no sizes
  distinct_keys, best_hit_ratio,  what no cache can beat
    best_byte_hit_ratio
  estimated                       whether those come from a sample
  too_large                       misses whose entry was over an eighth of the budget, and so was not stored
  mean_entry_bytes                the mean key plus value of the distinct keys that fit; 0 for Tables without sizes
  entry_bytes                     -entry-bytes, or 0
  index_evictions                 entries evicted because the index was full
  requests_per_second             on one goroutine: routing, getting, checking and setting, but not reading the trace
  off_heap_bytes                  address space mapped; untouched pages, over half of a Table's, take no RAM
  heap_bytes, gc_cycles           what the caches kept on the Go heap, and the collections that ended meanwhile
  load_cv, peak_load              requests a node: the coefficient of variation, and the busiest over the mean
  kernels                         the CPU kernels that ran, such as avx2 or go
`

const nodesHelp = `
A list of nodes may have a header, with these columns in any order and letter case:
  name, node, server, host,  the name, as the scheme's own program has it
    hostname or address
  port                       joined to the name as name:port
  weight                     a whole number from 1, in plain digits; empty means 1. For HAProxy's 0, mark the node down
  down                       down, yes, true, x or 1; or up, no, false, 0 or empty
  status or state            down or up
  alias                      twemproxy's server name, gRPC's or Envoy's hash key, or HAProxy's server id;
                             under libmemcached, the path again of a socket that PHP's addServer added
Other columns, and a title above the header, are skipped with a note. A Total row is an error, as is a line
that could be either a node or a header.

A file may have 64 MiB, 2,097,152 lines (for nginx, directives in upstreams), 1 MiB in a list's line,
1,048,576 words in a directive, and blocks 10,000 deep. It gets at most 20 notes.
`
