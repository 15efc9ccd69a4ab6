package main

// filesBugs are the guards of a shared cache's file.
var filesBugs = []bug{
	{"file: one in use is trusted after a restart", "cache/internal/logfile/logfile.go", "TestOpenAfterTheLastHandleHasGone",
		"case hd.State == inUse && hd.Boot == boot:", "case hd.State == inUse:"},
	{"file: the time between boots is not counted", "cache/internal/logfile/logfile.go", "TestOpenAfterTheLastHandleHasGone",
		" - max(0, time.Now().UnixNano()-hd.ClosedWall)", ""},
	{"file: a dying member's lock keeps it clean", "cache/internal/logfile/logfile.go", "TestFileIsCleanOnlyOnceFlushedAndLeft",
		"crowd := hd.State == inUse", "crowd := true"},
	{"file: it is clean though the flush failed", "cache/internal/logfile/logfile.go", "TestFileIsCleanOnlyOnceFlushedAndLeft",
		"h.file.Flush(mapping); err != nil", "h.file.Flush(mapping); err != nil && false"},
	{"file: the header's checksum is ignored", "cache/internal/logfile/header.go", "TestOpenRefusesAndChangesNothing",
		"sum != checksum(body) ||", "sum != checksum(body) && false ||"},
}
