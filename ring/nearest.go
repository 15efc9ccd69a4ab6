package ring

// This file is the lookup of the schemes under which a key belongs to the nearest
// point on either side. Where the middle lies between two points depends on who
// is down, so it cannot be worked out when the table is built.

// A side is one end of a search that widens from a hash.
type side struct {
	pos, bucket int
	point       uint32
}

// moveTo puts s on a position from 0 to t.count-1, which is near its last one
// unless it has wrapped round.
func (t *table) moveTo(s *side, pos int) {
	s.pos, s.bucket = pos, t.bucketOf(pos, s.bucket)
	s.point = t.hashAt(s.bucket, pos)
}

func (t *table) forward(s *side) {
	if s.pos+1 >= t.count {
		*s = side{pos: -1}
	}
	t.moveTo(s, s.pos+1)
}

func (t *table) backward(s *side) {
	if s.pos == 0 {
		*s = side{pos: t.count, bucket: len(t.Directory) - 2}
	}
	t.moveTo(s, s.pos-1)
}

// A span is the two points between which a search has been through all.
type span struct {
	hash          uint32
	before, after side
}

// around returns the span about hash, given the position of the first point at or
// after it.
func (t *table) around(hash uint32, pos int) span {
	bucket, _ := t.split(hash)
	s := span{hash, side{pos: pos, bucket: int(bucket)}, side{pos: pos - 1, bucket: int(bucket)}}
	t.backward(&s.before)
	t.forward(&s.after)
	return s
}

// stepsBack is the rule itself. It is 1 if hash belongs to the point before it,
// which wins at equal distances, and otherwise 0. That is as likely as not, so
// there is no branch to mispredict.
func stepsBack(before, hash, after uint32) int {
	return int((uint64(hash-before) - uint64(after-hash) - 1) >> 63)
}

// widen returns the position of the nearer end of s, and moves that end out.
func (t *table) widen(s *span) (pos int) {
	if stepsBack(s.before.point, s.hash, s.after.point) == 1 {
		pos = s.before.pos
		t.backward(&s.before)
	} else {
		pos = s.after.pos
		t.forward(&s.after)
	}
	return pos
}

// nearestUp is nearestNode among the nodes that are in the ring and up.
func (v *view) nearestUp(hash uint32, pos int) int {
	node := v.nearestNode(hash, pos)
	if !v.serves(node) {
		var c cursor
		v.aim(&c, hash, pos)
		_, node = v.nextUp(&c)
	}
	return node
}

// nearestNode returns the node of the point nearest to hash, given the position
// of the first at or after it.
func (t *table) nearestNode(hash uint32, pos int) int {
	bucket, rest := t.split(hash)
	if pos <= 0 || pos >= t.count {
		s := t.around(hash, pos)
		return t.nodeAt(t.widen(&s))
	}
	if uint32(pos) > t.Directory[bucket] && uint32(pos) < t.Directory[bucket+1] {
		// Within a bucket, the rests of hashes are as far apart as the hashes, scaled.
		return t.nodeAt(pos - stepsBack(t.restAt(pos-1), rest, t.restAt(pos)))
	}
	before, after := t.bucketOf(pos-1, int(bucket)), t.bucketOf(pos, int(bucket))
	return t.nodeAt(pos - stepsBack(t.hashAt(before, pos-1), hash, t.hashAt(after, pos)))
}
