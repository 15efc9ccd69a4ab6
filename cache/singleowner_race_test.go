//go:build race

package cache_test

import (
	"bytes"
	"os"
	"os/exec"
	"testing"
)

// The test runs itself again, since a race fails the process that has it.
func TestASecondOwnerIsReported(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		if os.Getenv("OFFHEAP_SECOND_OWNER") != "" {
			s, done := open(t, config{entries: 10, singleOwner: true}), make(chan bool)
			go func() { s.Peek(1); close(done) }()
			s.Peek(1)
			<-done
			return
		}
		cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), "OFFHEAP_SECOND_OWNER=1")
		if out, err := cmd.CombinedOutput(); err == nil || !bytes.Contains(out, []byte("DATA RACE")) {
			t.Errorf("no race was reported: %v\n%s", err, out)
		}
	})
}
