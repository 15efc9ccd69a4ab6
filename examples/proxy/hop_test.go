package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

// verbatim answers with these header lines and no others, which a server would add.
func verbatim(headers string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if c, _, err := w.(http.Hijacker).Hijack(); err == nil {
			fmt.Fprintf(c, "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n%s\r\n\r\nbody", strings.ReplaceAll(headers, "|", "\r\n"))
			c.Close()
		}
	}
}

func TestFieldsForOneHopAreNotStored(t *testing.T) {
	for connection, want := range map[string]string{
		"X-Hop":                        "hit",
		"keep-alive|Connection: x-hop": "hit",
		"Age , X-Hop,X-Cache, Date":    "hit",
		"close, X-Hop":                 "pass",
	} {
		r := newRig(t, verbatim(fresh+"|X-Hop: secret|Keep-Alive: secret|Connection: "+connection))
		r.get("/")
		h := r.get("/").Header()
		entry, _ := r.responses.Get(nil, "/")
		if strings.Contains(string(entry), "secret") || h.Get("X-Cache") != want || want == "hit" && (h.Get("Age") == "" || h.Get("Date") == "") {
			t.Errorf("Connection: %s: stored %q, and sent %v", connection, entry, h)
		}
	}
}

func TestAResponseWithoutDateGetsTheTimeItCame(t *testing.T) {
	r, before := newRig(t, verbatim(fresh)), time.Now().Truncate(time.Second)
	miss, after := r.get("/").Header(), time.Now()
	hit := r.get("/").Header()
	entry, _ := r.responses.Get(nil, "/")
	date, err := http.ParseTime(hit.Get("Date"))
	if err != nil || date.Before(before) || date.After(after) || hit.Get("X-Cache") != "hit" || miss.Get("Date") != hit.Get("Date") ||
		!strings.Contains(string(entry), hit.Get("Date")) {
		t.Errorf("stored %q, and sent %v and then %v", entry, miss, hit)
	}
}
