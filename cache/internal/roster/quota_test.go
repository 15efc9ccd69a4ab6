//go:build go1.25 && !sched

package roster

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/offheap/offheap/internal/atomics"
)

func TestAQuotaServesItsWaitersInTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q Quota
		sealed, served := make(chan struct{}), make(chan string, 9)
		q.Init(Copies, 10, nil, new(atomics.Int64), sealed)
		ctx, cancel := context.WithCancel(t.Context())
		reserve := func(ctx context.Context, bytes int64, p Patience) {
			go func() { served <- fmt.Sprint(bytes, " ", q.Reserve(ctx, bytes, p)) }()
			synctest.Wait()
		}
		want := func(results ...string) {
			t.Helper()
			synctest.Wait()
			var got []string
			for len(served) > 0 {
				got = append(got, <-served)
			}
			if slices.Sort(got); !slices.Equal(got, results) {
				t.Fatalf("got %q, want %q", got, results)
			}
		}
		reserve(t.Context(), 8, WaitAlways)
		reserve(ctx, 9, WaitAlways)
		reserve(t.Context(), 1, WaitAlways)
		reserve(t.Context(), 2, WaitNever)
		reserve(t.Context(), 7, WaitAlways)
		want("2 "+ErrNoRoom.Error(), "8 <nil>")
		cancel()
		want("1 <nil>", "9 context canceled")
		q.Release(8)
		want("7 <nil>")
		reserve(t.Context(), 5, WaitAlways)
		close(sealed)
		want("5 " + ErrSealed.Error())
	})
}

func TestUploadsWaitOnlyWhileOthersFlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q Quota
		q.Init(Uploads, 1, nil, new(atomics.Int64), nil)
		q.Reserve(t.Context(), 1, WaitAlways)
		go func() {
			for range 10 {
				time.Sleep(flowPeriod / 2)
				q.Received(FlowBytes)
			}
		}()
		var wg sync.WaitGroup
		for range 5 {
			wg.Go(func() {
				start := time.Now()
				err := q.Reserve(t.Context(), 1, WaitWhileEmpty)
				if waited := time.Since(start); err != ErrNoRoom || waited.Round(flowPeriod/4) != 6*flowPeriod {
					t.Errorf("after %v: %v", waited, err)
				}
			})
		}
		wg.Wait()
	})
}
