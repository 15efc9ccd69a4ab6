package trace

import (
	"fmt"
	"strings"
)

// An Op is what a request does with its key.
type Op uint8

const (
	Get     Op = iota // reads the value, and stores it after a miss
	Probe             // reads the value, and has none to store after a miss
	Set               // stores the value
	Add               // stores the value if the key has none
	Replace           // stores the value if the key has one
	Modify            // changes a value in place, and leaves its deadline
	Delete

	uncached // concerns no cache, and so never leaves this package
)

// Reads reports whether the operation can hit or miss.
func (o Op) Reads() bool { return o == Get || o == Probe }

// ops has the words of memcached, Redis, HTTP, Meta's traces and disk traces. Those
// in hexadecimal are SCSI's codes for a read and a write.
var ops = map[string]Op{
	"get": Get, "gets": Get, "mget": Get, "head": Get, "read": Get, "r": Get, "28": Get, "88": Get,
	"set": Set, "setex": Set, "put": Set, "post": Set, "write": Set, "w": Set, "insert": Set, "update": Set, "2a": Set, "8a": Set,
	"get_lease": Get, "set_lease": Set,
	"add": Add, "setnx": Add,
	"replace": Replace, "cas": Replace,
	"append": Modify, "prepend": Modify, "incr": Modify, "decr": Modify, "patch": Modify,
	"delete": Delete, "del": Delete, "remove": Delete, "unlink": Delete, "purge": Delete,
	"options": uncached, "connect": uncached, "trace": uncached,
	// Any public server's log has WebDAV's methods, HTTP/2's preface, and requests with no method.
	"propfind": uncached, "proppatch": uncached, "mkcol": uncached, "copy": uncached, "move": uncached,
	"lock": uncached, "unlock": uncached, "report": uncached, "search": uncached, "pri": uncached, "-": uncached,
}

func parseOp(word string) (Op, error) {
	op, ok := ops[strings.ToLower(word)]
	if !ok {
		return 0, fmt.Errorf("operation %.40q is not known: write get, set, add, replace or delete", word)
	}
	return op, nil
}
