package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/platform"
)

type copied struct {
	Entries int `json:"entries"`
	Copied  int `json:"copied"`
}

func defineCacheCopy(flags *flag.FlagSet) action {
	var size byteSize
	flags.Var(&size, "bytes", "the new cache's `size`, such as 2GiB (default the old one's)")
	asJSON := flags.Bool("json", false, "print one JSON object")
	return func(c console, operands []string) error {
		if len(operands) != 2 {
			return usageError("give the file of a cache, and the name of a new one")
		}
		if _, err := os.Lstat(operands[1]); err == nil {
			return errExists(operands[1])
		}
		return withCache(operands[0], func(old *cache.Cache) error {
			o, handles := old.File()
			if handles > 1 {
				c.note("%s is in use: what is written there from now on does not reach the copy", operands[0])
			}
			o.MaxBytes = cmp.Or(int64(size), o.MaxBytes)
			// An interrupted copy would otherwise leave a file as large as the cache.
			ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			n, err := copyCache(ctx, old, operands[0], operands[1], o)
			switch {
			case err != nil:
			case *asJSON:
				err = printJSON(c.out, copied{old.Len(), n})
			default:
				_, err = fmt.Fprintf(c.out, "copied %s of %s\n", grouped(int64(n)), grouped(int64(old.Len())))
			}
			return err
		})
	}
}

func errExists(path string) error {
	return fmt.Errorf("%s exists, and a copy into it would bring back what has been deleted there", path)
}

// copyCache gives the new file its name only once it is whole, so no process can have written it before.
func copyCache(ctx context.Context, old *cache.Cache, oldPath, path string, o cache.Options) (entries int, err error) {
	temporary := fmt.Sprintf("%s.%d.tmp", path, rand.Uint32())
	defer removeCache(temporary)
	entries, err = fillCache(ctx, old, temporary, o)
	if named := (*fs.PathError)(nil); errors.As(err, &named) {
		named.Path = path // the user knows no other
	}
	if err != nil {
		return 0, err
	}
	if err := copyAccess(temporary, oldPath); err != nil {
		return 0, err
	}
	err = os.Link(temporary, path) // which, unlike a rename, replaces nothing
	if errors.Is(err, fs.ErrExist) {
		err = errExists(path)
	}
	return entries, err
}

// fillCache makes a file with the entries of another cache, and closes it.
func fillCache(ctx context.Context, old *cache.Cache, path string, o cache.Options) (entries int, _ error) {
	fresh, err := cache.Open(path, o)
	if err != nil {
		return 0, err
	}
	r, w := io.Pipe()
	defer r.Close()
	defer context.AfterFunc(ctx, func() { r.Close() })()
	go func() { w.CloseWithError(old.Save(w)) }()
	err = fresh.Load(r)
	entries = fresh.Len()
	return entries, cmp.Or(context.Cause(ctx), err, fresh.Close())
}

// removeCache waits for the collector, before which Windows keeps a closed cache's file mapped.
func removeCache(path string) {
	for range 100 {
		if err := os.Remove(path); errors.Is(err, fs.ErrNotExist) { // a nil error may only mean that it is pending
			return
		}
		runtime.GC()
		time.Sleep(time.Millisecond)
	}
}

// copyAccess lets those who could open the old file open the new one, whoever has made it.
func copyAccess(path, oldPath string) error {
	old, err := os.Stat(oldPath)
	if err != nil {
		return err
	}
	f, err := platform.OpenTrusted(path, os.O_RDWR)
	if err != nil {
		return err
	}
	return cmp.Or(platform.CopyAccess(f, old), f.Close())
}
