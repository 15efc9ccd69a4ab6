//go:build !work

package work

func Add(Kind, int) {}
