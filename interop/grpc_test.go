package interop

import (
	"context"
	"fmt"
	"net"
	"testing"
	"time"

	"google.golang.org/grpc"
	_ "google.golang.org/grpc/balancer/ringhash" // registers the policy
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/experimental/balancer/weight"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
	"google.golang.org/grpc/resolver/ringhash"

	"github.com/offheap/offheap/ring"
)

const grpcConfig = `{"loadBalancingConfig": [{"ring_hash_experimental":
	{"minRingSize": %d, "maxRingSize": %d, "requestHashHeader": "x-key"}}]}`

// grpcBackend starts a server. One that is down hangs up on every client.
func grpcBackend(t *testing.T, down bool) (address string) {
	l, err := net.Listen("tcp", loopback("0"))
	check(t, err)
	t.Cleanup(func() { l.Close() })
	if down {
		go func() {
			for c, err := l.Accept(); err == nil; c, err = l.Accept() {
				c.Close()
			}
		}()
	} else {
		s := grpc.NewServer()
		grpc_health_v1.RegisterHealthServer(s, health.NewServer())
		go s.Serve(l)
		t.Cleanup(s.Stop)
	}
	return l.Addr().String()
}

// The ring names the server that a gRPC client calls.
func TestGRPC(t *testing.T) {
	for name, tc := range map[string]struct {
		options ring.Options
		down    int
	}{
		"defaults":             {},
		"small, three down":    {ring.Options{MinRingSize: 100, MaxRingSize: 150}, 3},
		"sizes beyond the cap": {ring.Options{MinRingSize: 8000, MaxRingSize: 100_000}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			rng := newRand(t)
			var nodes []node
			var state resolver.State
			for i := range 10 + rng.IntN(10) {
				n := node{Weight: rng.IntN(30), Down: i < tc.down}
				if n.Name = grpcBackend(t, n.Down); i%3 == 0 {
					n.Alias = fmt.Sprint("shard-", i)
				}
				e := resolver.Endpoint{Addresses: []resolver.Address{{Addr: n.Name}}}
				e = weight.Set(ringhash.SetHashKey(e, n.Alias), weight.EndpointInfo{Weight: uint32(n.Weight)})
				nodes, state.Endpoints = append(nodes, n), append(state.Endpoints, e)
			}
			endpoints := manual.NewBuilderWithScheme("fleet")
			endpoints.InitialState(state)
			conn, err := grpc.NewClient("fleet:///", grpc.WithResolvers(endpoints), grpc.WithNoProxy(),
				grpc.WithTransportCredentials(insecure.NewCredentials()),
				grpc.WithDefaultServiceConfig(fmt.Sprintf(grpcConfig, tc.options.MinRingSize, tc.options.MaxRingSize)))
			check(t, err)
			defer conn.Close()
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()

			tc.options.Scheme = ring.GRPC
			r, client := newRing(t, nodes, tc.options), grpc_health_v1.NewHealthClient(conn)
			for _, key := range newKeys(rng) {
				var called peer.Peer
				_, err := client.Check(metadata.AppendToOutgoingContext(ctx, "x-key", key), new(grpc_health_v1.HealthCheckRequest), grpc.Peer(&called))
				check(t, err)
				if n, _ := r.Get(key); n.Name != called.Addr.String() {
					t.Fatalf("gRPC sent %s to %s; the ring says %s", key, called.Addr, n.Name)
				}
			}
		})
	}
}
