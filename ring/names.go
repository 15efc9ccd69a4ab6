package ring

import (
	"cmp"
	"net/netip"
	"strconv"
	"strings"
)

// This file catches names that were copied from a program's configuration with
// more than the address. They would be hashed whole, and keys would go astray
// without a word. A name that may well be a real address is let through.

// cutNumber splits "text:digits", where there may be no digits.
func cutNumber(s string) (text, digits string, found bool) {
	if text, found = strings.CutSuffix(strings.TrimRight(s, "0123456789"), ":"); found {
		return text, s[len(text)+1:], true
	}
	return s, "", false
}

// isHost reports whether s could be a host name or an IP address.
func isHost(s string) bool {
	if strings.Contains(s, ":") {
		_, err := netip.ParseAddr(s)
		return err == nil
	}
	return s != "" && !strings.ContainsAny(s, spaces+",;/")
}

const spaces = " \t\r\n"

// cutWeight splits "host:port:weight" and "/path.sock:weight", as twemproxy writes
// its servers. For any other name the weight is -1. That includes "::1:6379:1",
// which is also an IPv6 host on port 1.
func cutWeight(name string) (address string, weight int64) {
	address, digits, _ := cutNumber(name)
	host, port, _ := cutNumber(address)
	weight, err := strconv.ParseInt(digits, 10, 64)
	hasPort := port != "" && isHost(strings.Trim(host, "[]")) && !isHost(address)
	isSocket := strings.HasPrefix(address, "/") && (strings.HasSuffix(address, ".sock") || strings.HasSuffix(address, ".socket"))
	if err != nil || !hasPort && !isSocket {
		return name, -1
	}
	return address, weight
}

// checkNoWeight refuses a name in which a weight follows the address.
func checkNoWeight(name string) error {
	first, rest, _ := strings.Cut(name, " ")
	switch address, weight := cutWeight(first); {
	case weight == 0:
		return invalid("the name has a number after its address: use Name %q", address)
	case weight > 0 && rest != "":
		return invalid("the name has a weight and an alias in it: use Name %q, Weight %d and Alias %q", address, weight, rest)
	case weight > 0:
		return invalid("the name ends in a weight: use Name %q and Weight %d", address, weight)
	}
	return nil
}

// checkNoParameter is for the path of a socket, in which nearly anything may stand.
func checkNoParameter(name string) error {
	if strings.Contains(name, " weight=") {
		return errNotBare
	}
	return nil
}

// checkPath refuses the path of a socket with a weight in either form.
func checkPath(name string) error { return cmp.Or(checkNoWeight(name), checkNoParameter(name)) }

var errNotBare = invalid("the name has more than an address in it: a weight goes in Weight, and other parameters are left out")

// checkBare refuses a name with a weight or other parameters.
func checkBare(name string) error {
	if err := checkNoWeight(name); err != nil {
		return err
	}
	if strings.ContainsAny(name, spaces+";") || strings.Contains(name, "/?") { // libmemcached's host/?weight
		return errNotBare
	}
	return nil
}

// checkAddress is checkBare for a name that is hashed as an address.
func checkAddress(name string) error {
	if strings.Contains(name, "://") {
		return invalid("the name is a URL, but the scheme hashes only the address, such as 10.0.0.1:80")
	}
	return checkBare(name)
}

// explain returns the error for a name that a scheme cannot read: the slip in it,
// or else what the scheme needs.
func explain(name, needs string) error {
	return cmp.Or(checkAddress(name), invalid("%s", needs))
}
