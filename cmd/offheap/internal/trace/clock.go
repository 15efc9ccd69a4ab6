package trace

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

const (
	// maxSpan bounds times and TTLs, so that their sum is a Duration.
	maxSpan = 100 * 365 * 24 * time.Hour

	// maxSeconds is past the year 5000 as a Unix time. A larger number is in a
	// smaller unit.
	maxSeconds = 1e11
)

// A clock turns a trace's times into the time since the first of them.
type clock struct {
	started bool
	start   float64
	now     time.Duration
}

// advance moves the clock to a time in seconds. It stays put for one that is
// earlier, since logs are often a little out of order.
func (c *clock) advance(seconds float64) time.Duration {
	if !c.started {
		c.started, c.start = true, seconds
	}
	c.now = max(c.now, toDuration(seconds-c.start))
	return c.now
}

// toDuration rounds to microseconds, which a float64 holds of a Unix time.
func toDuration(seconds float64) time.Duration {
	return time.Duration(math.Round(min(max(seconds, 0), maxSpan.Seconds())*1e6)) * time.Microsecond
}

// parseTime returns the seconds in a date, or in a number of units.
func parseTime(text string, unit time.Duration) (float64, error) {
	if v, ok := parseNumber(text); ok {
		return v * unit.Seconds(), nil
	}
	t, err := parseDate(text)
	if err != nil {
		return 0, fmt.Errorf("time %.40q is neither a number such as 12.5 nor a date such as 2024-01-31T08:00:00Z", text)
	}
	return float64(t.UnixMicro()) / 1e6, nil
}

// parseDate reads RFC 3339. A blank may stand for its T, and the zone for UTC
// may be left out.
func parseDate(text string) (time.Time, error) {
	text = strings.Replace(text, " ", "T", 1)
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return t, nil
	}
	return time.Parse("2006-01-02T15:04:05", text)
}

// parseTTL reads seconds, or a time with its unit. It returns 0 for the ways in
// which memcached, Redis and logs say that there is none.
func parseTTL(text string) (time.Duration, error) {
	if isAbsent(text) {
		return 0, nil
	}
	seconds, ok := parseNumber(text)
	if !ok {
		d, err := time.ParseDuration(text)
		seconds, ok = d.Seconds(), err == nil
	}
	if !ok || seconds < 0 && seconds != -1 {
		return 0, fmt.Errorf("TTL %.40q is neither a number of seconds nor a time such as 5m", text)
	}
	return toDuration(seconds), nil
}

// parseNumber reads a number in decimal digits, which "nan" and "inf" are not.
func parseNumber(text string) (float64, bool) {
	if text == "" || strings.Trim(text, "0123456789.+-eE") != "" {
		return 0, false
	}
	v, err := strconv.ParseFloat(text, 64)
	return v, err == nil
}

func isNumber(text string) bool {
	_, ok := parseNumber(text)
	return ok
}

// isAbsent reports whether a cell says that it has no value.
func isAbsent(cell string) bool { return cell == "" || cell == "-" }
