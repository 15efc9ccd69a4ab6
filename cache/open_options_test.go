package cache_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/offheap/offheap/cache"
)

func TestOpenWithMaxBytesTakesZeroAsTheDefault(t *testing.T) {
	const size = 256 << 10
	type o = cache.Options
	for _, tc := range []struct {
		has, wanted o
		conflict    string
	}{
		{o{Hash: cache.PrefixHash}, o{MaxBytes: size, Hash: cache.FullHash}, "Hash is full, and the file has prefix"},
		{o{Policy: cache.FIFO}, o{MaxBytes: size, Policy: cache.Adaptive}, "Policy is adaptive, and the file has fifo"},
		{o{Policy: cache.Popular, Uselessness: 3}, o{MaxBytes: size, Policy: cache.Popular}, "Uselessness is 1, and the file has 3"},
		{o{Policy: cache.Popular, Uselessness: 1}, o{MaxBytes: size, Policy: cache.Popular}, ""},
		{o{Policy: cache.Popular}, o{MaxBytes: size, Policy: cache.Popular, Uselessness: 1}, ""},
		{o{Uselessness: 3}, o{MaxBytes: size}, ""},
		{o{EntryBytes: 50}, o{MaxBytes: size}, ""},
		{o{Policy: cache.Popular, Uselessness: 3, Hash: cache.PrefixHash}, o{}, ""},
	} {
		path := cachePath(t)
		tc.has.MaxBytes = size
		openFile(t, path, tc.has)
		c, err := cache.Open(path, tc.wanted)
		if err == nil {
			noError(t, c.Close())
		}
		if tc.conflict == "" {
			noError(t, err)
		} else if !errors.Is(err, cache.ErrIncompatible) || !strings.Contains(err.Error(), tc.conflict) {
			t.Errorf("Open = %v, want %q", err, tc.conflict)
		}
	}
}
