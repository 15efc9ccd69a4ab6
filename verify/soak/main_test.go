package main

import (
	"strings"
	"testing"
)

func TestShortSoak(t *testing.T) {
	var out strings.Builder
	if err := soak(&out, 10_000_000, 1); err != nil || !strings.Contains(out.String(), "no wrong value") {
		t.Fatalf("%v\n%s", err, &out)
	}
	t.Log(&out)
}
