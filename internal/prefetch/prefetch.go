// Package prefetch starts to load cache lines, for package asm and for the engines.
//
// Its functions read nothing that the program can see, and never fault. Unlike loads, they
// hold up no locked instruction that follows. A line that is fetched to be written is taken
// from the other processors at once; a load and then a store would each wait for them.
//
// Assembly is never inlined, so each function fetches all that one place needs.
package prefetch
