package cache_test

import (
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/windows"

	"github.com/offheap/offheap/internal/testenv"
)

// Wine keeps no list of access. It turns one into a mode, and makes one up from that.
func TestNewFilesInheritNoAccess(t *testing.T) {
	path := cachePath(t)
	open, err := windows.SecurityDescriptorFromString("D:(A;OICI;FA;;;WD)")
	noError(t, err)
	list, _, err := open.DACL()
	noError(t, err, windows.SetNamedSecurityInfo(filepath.Dir(path), windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION, nil, nil, list, nil))

	c := openFile(t, path, smallFile)
	noError(t, c.SaveFile(path+".new"), c.SaveFile(path+".replaced"), c.SaveFile(path+".replaced"))
	for _, name := range []string{path, path + ".new", path + ".replaced"} {
		security, err := windows.GetNamedSecurityInfo(name, windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION)
		noError(t, err)
		if text := security.String(); strings.Contains(text, ";WD)") || !strings.Contains(text, "D:P") && !testenv.Emulated() {
			t.Errorf("%s has %s", name, text)
		}
	}
}
