package cache

import (
	"fmt"
	"io"
	"runtime"

	"github.com/offheap/offheap/atomicpool"
	"github.com/offheap/offheap/internal/atomics"
)

// maxInline returns the most payload that an entry can have in the log.
func (c *Cache) maxInline() int { return c.segments.bytes - longHeaderBytes }

// chunkedPart returns how much of a payload goes into chunks.
func (c *Cache) chunkedPart(payloadBytes int) int {
	if rest := payloadBytes & (c.segments.bytes - 1); rest <= c.maxInline() {
		return payloadBytes - rest
	}
	return payloadBytes
}

func (c *Cache) newVersion() uint64 { return uint64(c.mode.Add(&c.versions, 1)) }

// A chain is the chunks of an entry that is being written. Nobody else can see
// them, so the hand cannot evict them; the quota keeps such chains from taking
// all the room between them.
type chain struct {
	quota       *atomics.Int64
	reserved    int64
	first, last atomicpool.Index
	bytes       int // of the chunks that the chain still owns
}

// reserve waits, holding nothing, until the quota has room for a payload.
func (c *Cache) reserve(e *change, quota *atomics.Int64, payloadBytes int) (chain, error) {
	n := int64(c.segments.roundUp(payloadBytes))
	for wait := (atomics.Backoff{}); !c.closed(); wait.Wait() {
		if quota.Load()+n > c.quotaBytes {
			if c.mode.IsOwned() {
				return chain{}, fmt.Errorf("%w: SetFrom was called from within another's reader", ErrTooLarge)
			}
		} else if c.mode.Add(quota, n) <= c.quotaBytes {
			e.version = c.newVersion()
			return chain{quota: quota, reserved: n}, nil
		} else {
			c.mode.Add(quota, -n)
		}
	}
	return chain{}, ErrClosed
}

// extend adds a chunk to a chain and returns its bytes, which the caller may
// write without being inside the gate.
func (c *Cache) extend(w *write, e *change, ch *chain) ([]byte, error) {
	var open bool
	if w.pass, open = c.enter(); !open {
		return nil, ErrClosed
	}
	size := int64(c.segments.bytes)
	for paid, wait := c.draw(size), (atomics.Backoff{}); paid < size; {
		n := c.reclaim(w, size-paid, int64(ch.bytes))
		if paid += n + c.draw(size-paid-n); n == 0 && paid < size {
			wait.Wait()
		}
	}
	i := c.segments.acquire(c.mode, e.version)
	c.mode.Store32(&c.segments.pool.At(i).Value.next, 0)
	if ch.bytes == 0 {
		ch.first, e.firstChunk = i, i
	} else {
		c.mode.Store32(&c.segments.pool.At(ch.last).Value.next, uint32(i))
	}
	ch.last = i
	ch.bytes += c.segments.bytes
	c.settle(w)
	return c.segments.bytesOf(i), nil
}

// abandon frees what a chain still owns.
func (c *Cache) abandon(ch *chain) {
	if pass, open := c.enter(); open {
		c.freeChunks(ch.first, ch.bytes)
		c.leave(pass)
	}
	c.mode.Add(ch.quota, -ch.reserved)
	runtime.KeepAlive(c)
}

// freeChunks releases the first so many bytes of chunks, and then their room.
func (c *Cache) freeChunks(i atomicpool.Index, bytes int) {
	for n := bytes; n > 0; n -= c.segments.bytes {
		next := atomicpool.Index(c.segments.pool.At(i).Value.next.Load())
		c.segments.release(i)
		i = next
	}
	c.mode.Add(&c.room, int64(bytes))
}

// commitLarge is commit for a payload that needs chunks.
func (c *Cache) commitLarge(w *write, e *change) (stored bool, err error) {
	// A write that will be refused should evict nothing.
	if e.when.If != always {
		var s sighting
		key, live := view(e.key), stamp{}
		if _, ttl := c.read(nil, key, c.hasher.Hash(key), versionOnly, look, &s); ttl > 0 {
			live = s.stamp()
		}
		if !e.when.Allow(live) && !c.closed() {
			return false, nil
		}
	}
	chunked := c.chunkedPart(e.inline.len())
	ch, err := c.reserve(e, &c.copying, chunked)
	if err != nil {
		return false, err
	}
	defer c.abandon(&ch)
	for ch.bytes < chunked {
		chunk, err := c.extend(w, e, &ch)
		if err != nil {
			return false, err
		}
		e.inline.read(chunk)
	}
	if stored, err = c.commit(w, e); stored {
		ch.bytes = 0
	}
	return stored, err
}

// putFrom stores an entry, of a size within the limits, whose value comes from r.
// It asks for the deadline once r has been read.
func (c *Cache) putFrom(key string, r io.Reader, size int, due func() deadline, when *terms) (bool, error) {
	var w write
	e := change{key: key, when: when}
	e.keyBytes, e.valueBytes = uint32(len(key)), int64(size)
	defer c.report(&w)
	payloadBytes := len(key) + size
	ch, err := c.reserve(&e, &c.streaming, payloadBytes)
	if err != nil {
		return false, err
	}
	defer c.abandon(&ch)

	// What belongs in the log goes through one more chunk, since a lane cannot be
	// held while r runs.
	var chunk []byte
	for done := 0; done < payloadBytes; done += len(chunk) {
		if chunk, err = c.extend(&w, &e, &ch); err != nil {
			return false, err
		}
		chunk = chunk[:min(len(chunk), payloadBytes-done)]
		n := copy(chunk, key[min(done, len(key)):])
		if _, err := io.ReadFull(r, chunk[n:]); err == io.EOF {
			return false, fmt.Errorf("cache: reading the value: %w", io.ErrUnexpectedEOF)
		} else if err != nil {
			return false, fmt.Errorf("cache: reading the value: %w", err)
		}
	}
	chunked := c.chunkedPart(payloadBytes)
	if chunked < payloadBytes {
		e.inline.first = chunk
	}
	e.due = due()
	stored, err := c.commit(&w, &e)
	if stored {
		ch.first, ch.bytes = ch.last, ch.bytes-c.segments.roundUp(chunked)
	}
	return stored, err
}
