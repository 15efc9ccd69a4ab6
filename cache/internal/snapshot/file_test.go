package snapshot

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func writeText(path, text string) error {
	return WriteFile(path, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
}

func wantText(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); string(got) != want {
		t.Errorf("%s holds %q, %v; want %q", path, got, err, want)
	}
}

func symlink(t *testing.T, target, path string) {
	t.Helper()
	err := os.Symlink(target, path)
	if err == nil {
		_, err = os.Readlink(path) // Wine reports success and makes nothing
	}
	if err != nil {
		t.Skipf("no symbolic links: %v", err)
	}
}

func TestWriteFileReplacesTheTargetOfALink(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	if err := os.MkdirAll("volume/sub", 0o700); err != nil {
		t.Fatal(err)
	}
	target := filepath.Join(dir, "volume", "target")
	symlink(t, target, "absolute")
	symlink(t, "volume/target", "relative")
	symlink(t, "relative", "chain")
	symlink(t, "volume/sub", "shortcut")
	symlink(t, "../target", "volume/sub/up")
	for _, link := range []string{"absolute", "relative", "chain", "shortcut/up"} {
		os.Remove(target)
		for _, text := range []string{"dangling", "present"} {
			if err := writeText(link, text); err != nil {
				t.Fatal(err)
			}
			wantText(t, target, text)
			if _, err := os.Readlink(link); err != nil {
				t.Fatalf("%s is no longer a link: %v", link, err)
			}
		}
	}
}

func TestWriteFileRefusesALoopOfLinks(t *testing.T) {
	t.Chdir(t.TempDir())
	symlink(t, "loop", "loop")
	if writeText("loop", "text") == nil {
		t.Error("no error")
	}
}

func TestWriteFileRefusesAllButRegularFiles(t *testing.T) {
	for name, command := range map[string][]string{
		"directory": {"mkdir", "it"},
		"FIFO":      {"mkfifo", "it"},
		"device":    {"mknod", "it", "c", "1", "3"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			err := exec.Command(command[0], command[1:]...).Run()
			if info, _ := os.Stat("it"); err != nil || info == nil || info.Mode().IsRegular() {
				t.Skipf("cannot make one: %v", err)
			}
			symlink(t, "it", "link")
			for _, path := range []string{"it", "link"} {
				if err := writeText(path, "text"); err == nil || !strings.Contains(err.Error(), "not a regular file") {
					t.Errorf("%s: got %v", path, err)
				}
				if info, err := os.Stat(path); err != nil || info.Mode().IsRegular() {
					t.Errorf("%s was replaced: %v", path, err)
				}
			}
		})
	}
}

func TestWriteFileWhileItIsRead(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	if err := writeText(path, "old"); err != nil {
		t.Fatal(err)
	}
	err := ReadFile(path, func(r io.Reader) error {
		for _, text := range []string{"new", "newer"} {
			if err := writeText(path, text); err != nil {
				return err
			}
			wantText(t, path, text)
		}
		got, err := io.ReadAll(r)
		if string(got) != "old" {
			t.Errorf("the reader got %q", got)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	if files, _ := os.ReadDir(dir); len(files) != 1 {
		t.Errorf("the directory holds %v", files)
	}
}
