package platform

import (
	"errors"
	"io/fs"
	"strings"
	"testing"

	"golang.org/x/sys/windows"
)

// These tests work on descriptors alone, since a test has no second user.

func TestPlantingIsJudgedByOwnerAndAccessList(t *testing.T) {
	user, err := thisUser()
	if err != nil {
		t.Fatal(err)
	}
	describe := func(text string) (e entry) {
		security, err := windows.SecurityDescriptorFromString(text)
		if err == nil {
			err = e.setSecurity(security)
		}
		if err != nil {
			t.Fatal(text, err)
		}
		return e
	}
	const stranger, usersCanAdd = "O:S-1-5-21-1-2-3-1001", "D:(A;OICI;FA;;;SY)(A;CI;0x116;;;BU)"
	for _, tc := range []struct {
		dir, file string
		refused   bool
	}{
		{"O:SY" + usersCanAdd, stranger, true},
		{"O:SYD:(A;;0x1301bf;;;AU)", stranger, true},
		{"O:SYD:(A;;WD;;;WD)", stranger, true},
		{"O:SY", stranger, true},
		{"O:SY" + usersCanAdd, "O:" + user, false},
		{"O:SY" + usersCanAdd, "O:BA", false},
		{stranger + usersCanAdd, stranger, false},
		{"O:SYD:(A;;0x1200a9;;;BU)(A;OICIIO;FA;;;AU)(A;;FA;;;S-1-5-21-1-2-3-1001)", stranger, false},
	} {
		var w walk
		w.enter(describe(tc.dir))
		if err := w.acceptLast(describe(tc.file)); errors.Is(err, fs.ErrPermission) != tc.refused {
			t.Errorf("%s in %s: %v", tc.file, tc.dir, err)
		}
	}
}

func TestPrivateFilesHaveAProtectedAccessList(t *testing.T) {
	private, err := privateAttributes()
	if err != nil {
		t.Fatal(err)
	}
	text := private.SecurityDescriptor.String()
	if rights, err := rightsOfAll(private.SecurityDescriptor); rights != 0 || err != nil || !strings.HasPrefix(text, "D:P(") {
		t.Errorf("%s gives everyone %#x, %v", text, rights, err)
	}
}
