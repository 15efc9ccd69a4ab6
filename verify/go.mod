module github.com/offheap/offheap/verify

go 1.24.0

require github.com/offheap/offheap v0.0.0

require (
	github.com/anishathalye/porcupine v1.3.1
	github.com/klauspost/cpuid/v2 v2.4.2 // indirect
	golang.org/x/sys v0.41.0
)

replace github.com/offheap/offheap => ../
