package main

import "go/token"

// indexBugs are the guards of resizing a Cache's index.
var indexBugs = []bug{
	plant("index: Get's miss ignores the route", "TestSchedIndex/get",
		never("miss-route")),
	plant("index: a search ignores the route", "TestSchedIndex/getListed",
		always("search-route")),
	plant("index: a scan ignores the route", "TestSchedIndex/all",
		always("scan-route")),
	plant("index: a scan yields a stray", "TestSchedIndex/all",
		withoutLeft("scan-range", token.LAND, 0)),
	plant("index: a writer ignores the route", "TestSchedIndex/delete",
		always("latch-route")),
	plant("index: a short insert ignores the route", "TestSchedIndex/quickInsert",
		withoutLeft("insert-route", token.LAND, 0)),
	plant("index: two take one step", "TestSchedIndex/twoResizers",
		never("next-step")),
	plant("index: a step does not latch its targets", "TestSchedIndex/intoABusyBucket",
		withoutRight("target-latch", token.LAND, 0)),
	plant("index: the source is cleared too soon", "TestSchedIndex/get",
		afterNext("pass-then-drop")),
	plant("index: a new bucket is not cleared", "TestSchedIndex/usedPages",
		never("new-bucket")),
	plant("index: Get trusts a reused page", "TestSchedAPageIsReused/get",
		never("get-shape")),
	plant("index: a ghost is counted in a reused page", "TestSchedAPageIsReused/ghost",
		withoutRight("ghost-route", token.LAND, 1)),
	plant("index: a page is freed under a writer", "TestSchedAPageIsReused/touch",
		never("quiet-lanes")),
	plant("index: a repair looks in a reused page", "TestSchedKillAfterAPageIsReused",
		skip("forget-bucket")),
	plant("index: a killed step leaves its strays", "TestSchedKill/grow",
		skip("repair-step")),
	plant("index: a page that was not counted leaks", "TestSchedKill/grow",
		value("page-counted", "seg.kind == page || ($)")),
}
