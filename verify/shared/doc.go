// Package shared tests one cache under real processes, which are copies of the test
// program. For a long run of kills, and for the time that a kill holds up a write:
//
//	go test -v -run Kills ./shared -kills 10000
//	go test -run '^$' -bench Stall -benchtime 100x ./shared
package shared
