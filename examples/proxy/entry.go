package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"
)

// An entry is eight bytes that say when a response was made, and then the response
// as HTTP/1.1.
//
// A large body never passes through the Go heap as a whole. It has a key of its own,
// which its entry names in bodyField. That key is used once, so an entry cannot meet
// another's body, and removing the entry is enough to hide both.
const (
	largeBodyBytes   = 64 << 10 // a body that says it is longer is large
	maxBufferedBytes = 1 << 20  // of a body that does not say
	bodyField        = "X-Cache-Body"
)

var errEvicted = errors.New("the body has been evicted")

// encode reads resp into an entry. If it returns neither that nor an error, resp
// cannot be stored, and can still be read from its start.
func (c *caching) encode(ctx context.Context, resp *http.Response, born time.Time, ttl time.Duration) ([]byte, error) {
	entry := bytes.NewBuffer(binary.BigEndian.AppendUint64(nil, uint64(born.UnixMilli())))
	entry.WriteString("HTTP/1.1 200 OK\r\n")
	resp.Header.WriteSubset(entry, map[string]bool{"Content-Length": true, "X-Cache": true, bodyField: true})

	if size := resp.ContentLength; size > largeBodyBytes {
		key := "body " + rand.Text() // no path has a space
		if size > int64(c.responses.MaxEntryBytes()-len(key)) {
			return nil, nil
		}
		if err := c.responses.SetFromContext(ctx, key, resp.Body, int(size), ttl); err != nil {
			return nil, err
		}
		fmt.Fprintf(entry, "Content-Length: %d\r\n%s: %s\r\n\r\n", size, bodyField, key)
		return entry.Bytes(), nil
	}

	body, err := io.ReadAll(io.LimitReader(resp.Body, maxBufferedBytes+1))
	resp.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(body), resp.Body), resp.Body}
	if err != nil || len(body) > maxBufferedBytes || len(resp.Trailer) > 0 {
		return nil, err
	}
	fmt.Fprintf(entry, "Content-Length: %d\r\n\r\n%s", len(body), body)
	return entry.Bytes(), nil
}

// decode returns the response in an entry. A large body is a *cache.Reader, which
// stays whole however slow its client is, and whatever the cache evicts meanwhile.
func (c *caching) decode(entry []byte, req *http.Request) (*http.Response, error) {
	resp, err := http.ReadResponse(bufio.NewReader(bytes.NewReader(entry[8:])), req)
	if err != nil {
		return nil, err
	}
	born := time.UnixMilli(int64(binary.BigEndian.Uint64(entry)))
	resp.Header.Set("Age", strconv.FormatInt(max(0, int64(time.Since(born)/time.Second)), 10))
	if key := resp.Header.Get(bodyField); key != "" {
		body, ok := c.responses.NewReader(key)
		if !ok {
			return nil, errEvicted
		}
		resp.Header.Del(bodyField)
		resp.Body = body
	}
	return resp, nil
}
