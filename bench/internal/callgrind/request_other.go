//go:build !amd64

package callgrind

const canRequest = false

func request(uint64) {}
