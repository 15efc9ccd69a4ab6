package main

import (
	"io/fs"
	"math"
	"path"
	"regexp"
	"strconv"
)

var (
	memAvailable = regexp.MustCompile(`(?m)^MemAvailable:\s+(\d+) kB`)
	addressLimit = regexp.MustCompile(`(?m)^Max address space\s+(\d+)`)
	addressUsed  = regexp.MustCompile(`(?m)^VmSize:\s+(\d+) kB`)
	wholeFile    = regexp.MustCompile(`^(\d+)\s*$`)

	cgroupVersions = []struct {
		group        *regexp.Regexp
		mount, limit string
	}{
		{regexp.MustCompile(`(?m)^\d+:memory:(/.*)`), "sys/fs/cgroup/memory", "memory.limit_in_bytes"},
		{regexp.MustCompile(`(?m)^0::(/.*)`), "sys/fs/cgroup", "memory.max"},
	}
)

// freeMemory returns how many bytes the process could still use: what the machine
// has available, within ulimit -v and the limits of its control groups. It is
// infinite on a system that does not have Linux's files. Windows needs no warning,
// since it refuses a mapping that it could not back.
func freeMemory(root fs.FS) float64 {
	find := func(name string, pattern *regexp.Regexp) string {
		text, _ := fs.ReadFile(root, name)
		if match := pattern.FindSubmatch(text); match != nil {
			return string(match[1])
		}
		return ""
	}
	number := func(name string, pattern *regexp.Regexp, otherwise float64) float64 {
		if v, err := strconv.ParseFloat(find(name, pattern), 64); err == nil {
			return v
		}
		return otherwise
	}
	unlimited := math.Inf(1)
	free := min(1024*number("proc/meminfo", memAvailable, unlimited),
		number("proc/self/limits", addressLimit, unlimited)-1024*number("proc/self/status", addressUsed, 0))
	for _, v := range cgroupVersions {
		for group := path.Clean("/" + find("proc/self/cgroup", v.group)); ; group = path.Dir(group) {
			free = min(free, number(path.Join(v.mount, group, v.limit), wholeFile, unlimited))
			if group == "/" {
				break
			}
		}
	}
	return free
}
