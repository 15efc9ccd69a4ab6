//go:build !amd64 || purego

package search

func search32(sorted []uint32, target uint32) int { return search32Go(sorted, target) }

func search24(sorted []byte, target uint32) int { return search24Go(sorted, target) }

func searchBuckets(b *Buckets, key uint32) (int, uint32) { return searchBucketsGo(b, key) }
