package callgrind

const canRequest = true

// request makes a client request that has no arguments. Outside Valgrind it
// does nothing.
func request(code uint64)
