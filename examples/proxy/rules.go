package main

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// These rules keep well inside what RFC 9111 allows a shared cache. Whatever
// would need validation, ranges or variants is left to the backends.

// safe reports whether req only reads.
func safe(req *http.Request) bool {
	return slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace}, req.Method)
}

// cacheable reports whether req is a plain GET, on nobody's behalf in particular.
func cacheable(req *http.Request) bool {
	return req.Method == http.MethodGet && req.ContentLength == 0 && !hasAny(req.Header,
		"Authorization", "Cookie", "Cache-Control", "Pragma", "Range", "Upgrade",
		"If-Match", "If-None-Match", "If-Modified-Since", "If-Unmodified-Since")
}

// freshness returns when resp was made and when it goes stale, given when its
// request was sent. Both are zero unless it says, beyond doubt, that anyone may
// reuse it.
func freshness(resp *http.Response, sent time.Time) (born, expires time.Time) {
	h := resp.Header
	if resp.StatusCode != http.StatusOK || hasAny(h, "Set-Cookie", "Vary", "Content-Encoding",
		"Authentication-Info", "Proxy-Authenticate", "Proxy-Authentication-Info", "Proxy-Authorization") {
		return
	}
	// A field that Connection names is for this hop alone, and will not be stored.
	// net/http drops a Connection that has "close", and its other names with it.
	if resp.Close && resp.ProtoAtLeast(1, 1) && !hasAny(h, "Connection") || strings.Contains(strings.ToLower(field(h, "Connection")), "cache-control") {
		return
	}
	lifetime, lifetimeOK := sharedLifetime(h["Cache-Control"])
	age, ageOK := seconds(field(h, "Age"))
	date, dateErr := http.ParseTime(field(h, "Date"))
	if !lifetimeOK || hasAny(h, "Age") && !ageOK || hasAny(h, "Date") && dateErr != nil {
		return
	}
	born = sent.Add(-age)
	if dateErr == nil && date.Before(born) {
		born = date
	}
	return born, born.Add(lifetime)
}

// prepareForStorage drops the fields that are for one hop (RFC 9111, section 3.1),
// and dates a response that has no Date (RFC 9110, section 6.6.1).
func prepareForStorage(h http.Header, received time.Time) {
	for name := range strings.SplitSeq(field(h, "Connection")+", Connection, Keep-Alive, Proxy-Connection, TE, Upgrade", ",") {
		h.Del(strings.TrimSpace(name))
	}
	if !hasAny(h, "Date") {
		h.Set("Date", received.UTC().Format(http.TimeFormat))
	}
}

// directive matches the first member of a Cache-Control list, and captures its
// name and its value, plain or quoted. The grammar is in RFC 9110, section 5.6.
var directive = regexp.MustCompile(`^(` + token + `)(?:=(?:(` + token + `)|"((?:[^"\\]|\\.)*)"))?[ \t]*(?:,|$)`)

const token = "[-!#$%&'*+.^_`|~0-9a-z]+"

// sharedLifetime returns how long the lines of Cache-Control let a shared cache
// reuse a response. It reports false if they do not, or are malformed.
func sharedLifetime(lines []string) (time.Duration, bool) {
	values := make(map[string]string)
	for _, rest := range lines {
		for rest = strings.ToLower(rest); ; {
			if rest = strings.TrimLeft(rest, ", \t"); rest == "" {
				break
			}
			m := directive.FindStringSubmatch(rest)
			if m == nil {
				return 0, false
			}
			name, value := m[1], m[2]+m[3]
			if _, again := values[name]; again {
				value = "" // of two lifetimes, trust neither
			}
			if name == "private" || name == "no-store" || name == "no-cache" {
				return 0, false
			}
			values[name], rest = value, rest[len(m[0]):]
		}
	}
	if lifetime, ok := values["s-maxage"]; ok {
		return seconds(lifetime)
	}
	return seconds(values["max-age"])
}

// seconds reads a number of seconds, which is only digits. Too much is 68 years.
func seconds(s string) (time.Duration, bool) {
	n, _ := strconv.ParseUint(s, 10, 31)
	return time.Duration(n) * time.Second, s != "" && strings.Trim(s, "0123456789") == ""
}

// field returns all the lines of a field as one. A field that allows one value is
// then malformed if it has more.
func field(h http.Header, name string) string { return strings.Join(h[name], ", ") }

func hasAny(h http.Header, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return len(h[name]) > 0 })
}
