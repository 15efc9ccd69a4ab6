// Package interop tests the library against real servers, clients and tools. It
// is a module of its own, so that the library does not depend on them.
//
// The tests run on Unix and need Debian's nginx, haproxy, memcached, nutcracker,
// redis-server, wrk, gcc and libmemcached-dev. They start each server on a free
// loopback port and stop it afterwards. A test whose program is missing is
// skipped, or fails if the environment variable CI is set.
//
// Fleets and keys are new on every run. A failing test prints its seed, which
// -seed takes. Ports are part of a node's name and are not seeded, so it also
// prints the fleet.
package interop
