package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// buildPrevious builds this stand into dir, against the library in checkout, and
// returns the program. So the stand may use only what that release had, except
// in files that the tag "previous" leaves out.
func buildPrevious(ctx context.Context, checkout, dir string) (string, error) {
	stand, err := os.Getwd()
	if err != nil {
		return "", err
	}
	if checkout, err = filepath.Abs(checkout); err != nil {
		return "", err
	}
	work, program := filepath.Join(dir, "go.work"), filepath.Join(dir, "previous.exe")
	text := fmt.Sprintf("go 1.25.0\nuse %q\nreplace github.com/offheap/offheap => %q\n", stand, checkout)
	if err := os.WriteFile(work, []byte(text), 0o666); err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, "go", "build", "-tags", "previous", "-o", program, ".")
	cmd.Env = append(os.Environ(), "GOWORK="+work)
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the stand against %s: %w\n%s", checkout, err, out)
	}
	return program, nil
}
