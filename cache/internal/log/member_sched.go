//go:build sched

package log

// This file is for the schedule tests of package cache.

// Patrol undoes whatever dead members have left.
func (l *Log) Patrol() { l.patrol() }

// Abandon takes a lane and a key's latch, and never lets go.
func (l *Log) Abandon(key string) { l.lock(new(writer), l.Hash(key), open) }
