package ring

import "strings"

var libmemcachedPlacement = placement{
	name:     "libmemcached",
	keyHash:  byMD5,
	settings: hasAlias,
	parse:    parseLibmemcached,
	repeats:  repeatsAlike,
	allot:    allotKetama,
	relative: true,
	ejects:   true,
	fill:     fillKetama,
	order:    firstListed,
}

// parseLibmemcached gives a socket port 0, as memcached_server_add_unix_socket
// does. memcached_server_add would give it the default port, which is not
// hashed; the name cannot tell which was called, so an alias must.
func parseLibmemcached(m *member, alias string) (err error) {
	switch socket := m.name[0] == '/'; {
	case socket && alias != "":
		m.label = alias
	case socket:
		m.label, err = m.name+":0", checkPath(m.name)
	case alias != "":
		err = unsupported("the libmemcached scheme has no Alias, except for a socket")
	case !strings.Contains(m.name, ":") && isHost(m.name):
		m.label = m.name
	default:
		m.label, err = ketamaLabel(m.name, true)
	}
	return err
}
