package main

import (
	"bufio"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/offheap/offheap/cache"
)

// The JSON names in this file are permanent. A key is escaped in JSON too, which has
// no way to write bytes that are not UTF-8.

// withCache calls f with the shared cache at path.
func withCache(path string, f func(*cache.Cache) error) error {
	// If nobody else has the file open, only our Close marks it clean again. So a
	// reader that has seen enough, such as head, must not kill us.
	signal.Ignore(syscall.SIGPIPE)
	shared, err := openCache(path)
	if err != nil {
		return err
	}
	if err = f(shared); errors.Is(err, syscall.EPIPE) {
		err = nil
	}
	return cmp.Or(err, shared.Close())
}

// openCache gives no MaxBytes, so it takes the file's settings and creates nothing.
//
// Open cannot tell a service's directory, such as /dev/shm/app, from a planted one. But
// an operator means another user's cache, and the command stores no value in it. So it
// tries again from within the directory, unless that or the file is a link.
func openCache(path string) (*cache.Cache, error) {
	shared, refusal := cache.Open(path, cache.Options{})
	if !errors.Is(refusal, fs.ErrPermission) {
		return shared, refusal
	}
	dir, dirErr := os.Lstat(filepath.Dir(path))
	file, fileErr := os.Lstat(path)
	if dirErr != nil || fileErr != nil || !dir.IsDir() || !file.Mode().IsRegular() {
		return nil, refusal
	}
	if back, err := os.Getwd(); err == nil {
		defer os.Chdir(back)
	}
	parent, name := filepath.Split(path) // filepath.Dir would take link/.. for .
	if os.Chdir(parent+".") != nil {
		return nil, refusal
	}
	shared, err := cache.Open(name, cache.Options{})
	if errors.Is(err, fs.ErrPermission) {
		return nil, refusal // which has the whole path
	}
	return shared, err
}

type cacheStats struct {
	MaxBytes       int64  `json:"max_bytes"`
	Policy         string `json:"policy"`
	Uselessness    int    `json:"uselessness"`
	Hash           string `json:"hash"`
	Handles        int    `json:"handles"`
	Entries        int64  `json:"entries"`
	BytesUsed      int64  `json:"bytes_used"`
	BytesMapped    int64  `json:"bytes_mapped"`
	Hits           int64  `json:"hits"`
	Misses         int64  `json:"misses"`
	Sets           int64  `json:"sets"`
	Loads          int64  `json:"loads"`
	LoadErrors     int64  `json:"load_errors"`
	LoadsDropped   int64  `json:"loads_dropped"`
	Evictions      int64  `json:"evictions"`
	IndexEvictions int64  `json:"index_evictions"`
	Expirations    int64  `json:"expirations"`
	Recoveries     int64  `json:"recoveries"`
	Discarded      bool   `json:"discarded"`
}

func defineCacheStats(flags *flag.FlagSet) action {
	asJSON := flags.Bool("json", false, "print one JSON object")
	return func(c console, operands []string) error {
		if len(operands) != 1 {
			return usageError("give the file of one cache")
		}
		return withCache(operands[0], func(shared *cache.Cache) error {
			s := shared.Stats()
			o, handles := shared.File()
			handles-- // for the command's own
			policy := o.Policy.String()
			if o.Policy == cache.Popular {
				o.Uselessness = max(1, o.Uselessness)
				policy += fmt.Sprint(" with uselessness ", o.Uselessness)
			}
			if s.Discarded {
				c.note("the cache was opened empty, since its file could not be trusted")
			}
			if *asJSON {
				return printJSON(c.out, cacheStats{
					MaxBytes: o.MaxBytes, Policy: o.Policy.String(), Uselessness: o.Uselessness, Hash: o.Hash.String(), Handles: handles,
					Entries: s.Entries, BytesUsed: s.BytesUsed, BytesMapped: s.BytesMapped,
					Hits: s.Hits, Misses: s.Misses, Sets: s.Sets, Loads: s.Loads, LoadErrors: s.LoadErrors, LoadsDropped: s.LoadsDropped,
					Evictions: s.Evictions, IndexEvictions: s.IndexEvictions, Expirations: s.Expirations,
					Recoveries: s.Recoveries, Discarded: s.Discarded,
				})
			}
			t := newTable(c.out)
			fmt.Fprintf(t, "settings\t%v, %s, %v hash\n", byteSize(o.MaxBytes), policy, o.Hash)
			fmt.Fprintf(t, "handles\t%d\n", handles)
			fmt.Fprintf(t, "entries\t%s\n", grouped(s.Entries))
			fmt.Fprintf(t, "bytes\t%v of keys and values, in %v\n", byteSize(s.BytesUsed), byteSize(s.BytesMapped))
			fmt.Fprintf(t, "reads\t%s, and %s hit\n", grouped(s.Hits+s.Misses), percent(float64(s.Hits)/float64(max(1, s.Hits+s.Misses))))
			fmt.Fprintf(t, "sets\t%s\n", grouped(s.Sets))
			fmt.Fprintf(t, "loads\t%s, and %s failed; %s values were dropped\n", grouped(s.Loads), grouped(s.LoadErrors), grouped(s.LoadsDropped))
			fmt.Fprintf(t, "evictions\t%s, and %s for room in the index\n", grouped(s.Evictions), grouped(s.IndexEvictions))
			fmt.Fprintf(t, "expirations\t%s\n", grouped(s.Expirations))
			fmt.Fprintf(t, "recoveries\t%s\n", grouped(s.Recoveries))
			return t.Flush()
		})
	}
}

type listedKey struct {
	Key string `json:"key"`
}

func defineCacheKeys(flags *flag.FlagSet) action {
	asJSON := flags.Bool("json", false, "print one JSON object for each key")
	var prefix string
	flags.Func("prefix", "print only the keys that begin with this `text`", func(escaped string) (err error) {
		prefix, err = unescape(escaped)
		return err
	})
	return func(c console, operands []string) error {
		if len(operands) != 1 {
			return usageError("give the file of one cache")
		}
		return withCache(operands[0], func(shared *cache.Cache) (err error) {
			out := bufio.NewWriter(c.out)
			for key := range shared.Keys() {
				if !strings.HasPrefix(key, prefix) {
					continue
				} else if *asJSON {
					err = printJSON(out, listedKey{escape(key)})
				} else {
					_, err = fmt.Fprintln(out, escape(key))
				}
				if err != nil {
					return err
				}
			}
			return out.Flush()
		})
	}
}

type cacheEntry struct {
	Key   string   `json:"key"`
	Size  int      `json:"size"`
	Value []byte   `json:"value"`
	TTL   *float64 `json:"ttl_seconds"` // null for none
}

func defineCacheGet(flags *flag.FlagSet) action {
	asJSON := flags.Bool("json", false, "print one JSON object, with the value in base64")
	return func(c console, operands []string) error {
		if len(operands) != 2 {
			return usageError("give the file of a cache, and one key")
		}
		key, err := unescape(operands[1])
		if err != nil {
			return usageError(err.Error())
		}
		return withCache(operands[0], func(shared *cache.Cache) error {
			value, left, ok := shared.PeekTTL([]byte{}, key) // which leaves the statistics and the policy alone
			e := cacheEntry{Key: escape(key), Size: len(value), Value: value}
			if seconds := left.Seconds(); ok && left != cache.Forever {
				e.TTL = &seconds
			}
			if e.TTL != nil && !*asJSON {
				c.note("it expires in %v", left.Round(time.Millisecond))
			}
			switch {
			case !ok:
				err = fmt.Errorf("%s has no key %s", operands[0], escape(key))
			case *asJSON:
				err = printJSON(c.out, e)
			case c.outIsTerminal:
				_, err = fmt.Fprintln(c.out, escape(string(value)))
			default:
				_, err = c.out.Write(value)
			}
			return err
		})
	}
}

type deletion struct {
	Keys    int64 `json:"keys"`
	Deleted int64 `json:"deleted"`
}

func defineCacheDelete(flags *flag.FlagSet) action {
	asJSON := flags.Bool("json", false, "print one JSON object")
	return func(c console, operands []string) error {
		if len(operands) == 0 {
			return usageError("give the file of a cache, and its keys")
		}
		// All the keys are read first, so that a bad one deletes nothing.
		var keys []string
		add := func(escaped string) error {
			key, err := unescape(escaped)
			keys = append(keys, key)
			return err
		}
		for _, escaped := range operands[1:] {
			if err := add(escaped); err != nil {
				return usageError(err.Error())
			}
		}
		if len(operands) == 1 {
			if err := eachLine(c.in, maxEscapedKeyBytes, add); err != nil {
				return err
			}
		}
		return withCache(operands[0], func(shared *cache.Cache) error {
			d := deletion{Keys: int64(len(keys))}
			for _, key := range keys {
				if shared.Delete(key) {
					d.Deleted++
				}
			}
			if *asJSON {
				return printJSON(c.out, d)
			}
			_, err := fmt.Fprintf(c.out, "deleted %s of %s\n", grouped(d.Deleted), grouped(d.Keys))
			return err
		})
	}
}
