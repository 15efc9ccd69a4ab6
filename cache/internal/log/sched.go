//go:build sched

package log

import "github.com/offheap/offheap/cache/internal/record"

// This file is for the schedule tests of package cache.

// ReapDeadMembers undoes whatever dead members have left.
func ReapDeadMembers(l *Log) { recovery{l}.reapDeadMembers() }

// Abandon takes a lane and a key's latch, and never lets go.
func Abandon(l *Log, key string) { (&writer{log: l}).lock(l.Hash(key), open) }

// SealFor is Seal with a plan.
func SealFor(l *Log, p record.Plan) error { return seal(l, p, newHistogram(l, &p)) }
