// Package wire is the Struct codec. docs/struct-format.md specifies its bytes.
//
// A type is compiled once into programs, which are lists of steps with offsets (plan.go). An
// encoder and a decoder run them over places in memory, which only unsafe.go can open. The result
// goes in a frame that names its schema, and an entry has one frame for each version of the type
// that has loaded it (frame.go). A decoded value points into one copy of its frame (body.go).
package wire
