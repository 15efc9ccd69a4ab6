package main

const (
	repairFile = "cache/internal/log/repair.go"
	memberFile = "cache/internal/log/member.go"
	leaseFile  = "cache/internal/log/lease.go"
)

// recoveryBugs are the guards of a shared cache's recovery and leases.
var recoveryBugs = []bug{
	{"recovery: a live member's lane is taken", repairFile, "TestSchedKillInCompany/overwrite",
		" || l.member.alive(token)", ""},
	{"recovery: two take over one lane", repairFile, "TestSchedKillAndRace",
		"!flag.CompareAndSwap(token, l.token)", "flag.Swap(l.token) == 1"},
	{"recovery: a slot is left in the scratch", repairFile, "TestSchedKill/overwrite",
		"l.finishRewrite(w)", ""},
	{"recovery: a half rewritten record is kept", repairFile, "TestSchedKill/overwrite",
		"copy(l.bytesAt(w.lane.home, s.shortBytes()), l.bytesAt(scratch, s.shortBytes()))", ""},
	{"recovery: an open segment loses its records", repairFile, "TestSchedKill/new",
		"o.end == l.startOf(id+1)", "o.end == 1"},
	{"recovery: the queues are not rebuilt", repairFile, "TestSchedKill/chain",
		"l.rebuild(order)\n\tl.shared.repairs", "_ = order\n\tl.shared.repairs"},
	{"recovery: a cell is freed twice", repairFile, "TestSchedKill/list",
		"l.shared.cells.has(ln.cell)", "false"},
	{"recovery: a cell leaks", repairFile, "TestSchedKill/list",
		"l.pruneList(w)", ""},
	{"recovery: a chain with no slot stays", repairFile, "TestSchedKill/delete",
		"l.dropStrayChains(w)", ""},
	{"recovery: a dead Reader's pin stays", memberFile, "TestSchedKill/reader",
		"s.holders.remove(place)", ""},
	{"recovery: a dead upload keeps its quota", memberFile, "TestSchedKill/stream",
		"l.member.rows[i].claims = [2]claim{}", ""},
	{"recovery: an heir inherits the dead's holds", memberFile, "TestSchedKillAndOpen/stream/alone=false",
		"l.forget(me.place, m.Alone)", ""},
	{"recovery: a patrol deposes a newcomer", memberFile, "TestSchedCloseDuringPatrol",
		"if r.token.CompareAndSwap(token, departed) && ", "if r.token.Store(departed); "},

	{"lease: a write revokes none", leaseFile, "TestSchedLeases/loadAndDelete",
		"return leaseOrder(lease) == order", "return false"},
	{"lease: DeletePrefix withdraws none", leaseFile, "TestSchedLeases/loadAndPurge",
		"set[i].CompareAndSwap(lease, lease|withdrawn)", ""},
	{"lease: DeletePrefix misses a load being stored", leaseFile, "TestSchedLeases/loadAndPurge",
		"if l.lanes[i].flag.Load() == 0 {", "if true {"},
	{"lease: an earlier Refresh overwrites a later", leaseFile, "TestSchedLeases/twoRefreshes",
		"return leaseBefore(other, lease)", "return false"},
	{"lease: a Refresh leaves a stale value", leaseFile, "TestSchedLeases/refreshAndOtherPurge",
		"return lease | withdrawn", "return lease"},
	{"lease: an upload leaves a stale value", "cache/upload.go", "TestSchedLeases/uploadAndOtherPurge",
		"u.Terms); needed {", "u.Terms); needed && false {"},
	{"lease: revoked before the write is certain", logDir + "write.go", "TestSchedRefreshesThatNeedRoom",
		"return t.Allow(stamp) && ", "if t.Lease != 0 && l.Stands(t.Lease) { l.revokeEarlier(t.Lease) }; return t.Allow(stamp) && "},
	{"Close: a Reader keeps its handle's claims", logDir + "log.go", "TestSchedCloseWithAReaderOpen",
		" && (l.member == nil || l.holds.total.Load() == 0)", ""},
}
