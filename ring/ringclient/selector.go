package ringclient

import (
	"errors"
	"net"
	"strings"
	"sync"
)

// ErrNoNodes reports that the ring is empty or closed, or that every node is down.
var ErrNoNodes = errors.New("ringclient: no node is up")

// A Selector picks memcached servers for gomemcache. A node's Name is its
// address: host:port, a bare host for port 11211, or the path of a Unix socket.
// Names are resolved when the client dials, not before.
//
// The zero Selector has no nodes.
type Selector[T any] struct {
	router Router[T]

	// addrs maps each name that was ever picked to its *addr. GetMulti groups
	// keys by comparing addresses, so a node must always give the same one.
	addrs sync.Map
}

// NewSelector returns a Selector that routes by r.
func NewSelector[T any](r Router[T]) *Selector[T] {
	return &Selector[T]{router: r}
}

// PickServer returns the address of key's node, or [ErrNoNodes]. It allocates
// only the first time that it picks a node.
func (s *Selector[T]) PickServer(key string) (net.Addr, error) {
	if s.router != nil {
		if node, ok := s.router.Get(key); ok {
			return s.addr(node.Name), nil
		}
	}
	return nil, ErrNoNodes
}

// Each calls f with the address of every node that is up, and stops at the
// first error. The client's Ping and FlushAll use it, so a node that is down
// neither fails them nor is flushed.
func (s *Selector[T]) Each(f func(net.Addr) error) error {
	if s.router == nil {
		return nil
	}
	called := map[string]bool{} // several nodes can have one name
	for _, node := range s.router.Nodes() {
		if node.Down || called[node.Name] {
			continue
		}
		called[node.Name] = true
		if err := f(s.addr(node.Name)); err != nil {
			return err
		}
	}
	return nil
}

func (s *Selector[T]) addr(name string) *addr {
	a, ok := s.addrs.Load(name)
	if !ok {
		a, _ = s.addrs.LoadOrStore(name, parseAddr(name))
	}
	return a.(*addr)
}

// An addr holds the arguments of net.Dial, which the client asks for on every request.
type addr struct{ network, address string }

func (a *addr) Network() string { return a.network }
func (a *addr) String() string  { return a.address }

// parseAddr reads a name in any of the ways that the ring's schemes write one.
func parseAddr(name string) *addr {
	if strings.Contains(name, "/") {
		const nginxPrefix = "unix:"
		if len(name) > len(nginxPrefix) && strings.EqualFold(name[:len(nginxPrefix)], nginxPrefix) {
			name = name[len(nginxPrefix):]
		}
		return &addr{"unix", name}
	}
	// Twemproxy writes an IPv6 host without brackets, so the last colon decides.
	host, port := name, "11211"
	if i := strings.LastIndexByte(name, ':'); i > strings.LastIndexByte(name, ']') {
		host, port = name[:i], name[i+1:]
	}
	return &addr{"tcp", net.JoinHostPort(strings.Trim(host, "[]"), port)}
}
