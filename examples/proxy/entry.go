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
	"strings"
	"time"
)

// An entry is eight bytes that say when a response was made, and then the response
// as HTTP/1.1.
//
// A large body never passes through the Go heap as a whole. It has a key of its own, where
// a later response's replaces it. The two keys cannot change in one step, so the body
// begins with a tag that its entry has in bodyField.
const (
	largeBodyBytes   = 64 << 10 // a body that says it is longer is large
	maxBufferedBytes = 1 << 20  // of a body that does not say
	bodyField        = "X-Cache-Body"
)

var errEvicted = errors.New("the body has been evicted or replaced")

// bodyKey differs from every entry's key, since no path has a space.
func bodyKey(key string) string { return "body " + key }

// encode reads resp into an entry. If it returns neither that nor an error, resp
// cannot be stored, and can still be read from its start.
func (c *caching) encode(ctx context.Context, key string, resp *http.Response, born time.Time, ttl time.Duration) ([]byte, error) {
	entry := bytes.NewBuffer(binary.BigEndian.AppendUint64(nil, uint64(born.UnixMilli())))
	entry.WriteString("HTTP/1.1 200 OK\r\n")
	resp.Header.WriteSubset(entry, map[string]bool{"Content-Length": true, "X-Cache": true, bodyField: true})

	if size := resp.ContentLength; size > largeBodyBytes {
		key, tag := bodyKey(key), rand.Text()
		if size > int64(c.responses.MaxEntryBytes()-len(key)-len(tag)) {
			return nil, nil
		}
		body := io.MultiReader(strings.NewReader(tag), resp.Body)
		if err := c.responses.SetFromContext(ctx, key, body, len(tag)+int(size), ttl); err != nil {
			return nil, err
		}
		fmt.Fprintf(entry, "Content-Length: %d\r\n%s: %s\r\n\r\n", size, bodyField, tag)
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
	if tag := resp.Header.Get(bodyField); tag != "" {
		body, ok := c.responses.NewReader(bodyKey(req.URL.RequestURI()))
		if !ok {
			return nil, errEvicted
		}
		has := make([]byte, len(tag))
		if _, err := io.ReadFull(body, has); err != nil || string(has) != tag {
			return nil, errors.Join(errEvicted, body.Close())
		}
		resp.Header.Del(bodyField)
		resp.Body = body
	}
	return resp, nil
}
