package main

// callsBugs are the guards of Resize, Reset and readers.
var callsBugs = []bug{
	plant("Resize: a write leaves its key behind", "TestSchedCallsDuringResize/overwrite",
		never("move-own-key")),
	plant("Resize: a miss stays in the old engine", "TestSchedCallsDuringResize/has",
		always("miss-goes-on")),
	plant("Resize: it waits for no earlier writer", "TestSchedCallsDuringResize/lateWriter",
		insert("await-writer", "return")),
	plant("Resize: a scan misses what has moved", "TestSchedCallsDuringResize/allMoved",
		skip("scan-successors")),
	plant("Resize: Close retires the old engine first", "TestSchedCloseDuringResize",
		swapArguments("close-order")),
	plant("Reset: a load comes back", "TestSchedLoadAndSweep/Cache/reset",
		skip("reset-loads")),
	plant("DeletePrefix: a load comes back", "TestSchedLoadAndSweep/Cache/purge",
		never("purge-loads")),
	plant("GetAndTouch: it renews another value", "TestSchedCache/slide",
		lastArgument("touch-version", "nil")),
	plant("Reader: a held chain is freed", "TestSchedCache/reader",
		never("chain-in-use")),
	plant("Reader: Reset releases a held chain", "TestSchedCacheResize/resetAndReader",
		never("keep-pages")),
	plant("Reader: Close waits for no read", "TestSchedReaderClose",
		always("read-begins"), skip("read-ends"), skip("write-to-ends")),
}
