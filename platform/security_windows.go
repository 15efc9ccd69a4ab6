package platform

import (
	"slices"
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	// roots are SYSTEM, Administrators and TrustedInstaller.
	roots = []string{"S-1-5-18", "S-1-5-32-544", "S-1-5-80-956008885-3418522649-1831038044-1853292631-2271478464"}
	// crowds are Everyone, Interactive, Authenticated Users and Users.
	crowds = []string{"S-1-1-0", "S-1-5-4", "S-1-5-11", "S-1-5-32-545"}
)

func thisUser() (string, error) {
	user, err := windows.GetCurrentThreadEffectiveToken().GetTokenUser()
	if err != nil {
		return "", err
	}
	return user.User.Sid.String(), nil
}

// privateAttributes describe a file that inherits no access. Like root, SYSTEM and
// Administrators could take it anyway, and an operator needs it.
func privateAttributes() (*windows.SecurityAttributes, error) {
	user, err := thisUser()
	if err != nil {
		return nil, err
	}
	security, err := windows.SecurityDescriptorFromString("D:P(A;;FA;;;" + user + ")(A;;FA;;;SY)(A;;FA;;;BA)")
	return &windows.SecurityAttributes{Length: uint32(unsafe.Sizeof(windows.SecurityAttributes{})), SecurityDescriptor: security}, err
}

// readSecurity fills in who owns an open file, and what every user can do to it.
func (e *entry) readSecurity(h windows.Handle) error {
	security, err := windows.GetSecurityInfo(h, windows.SE_FILE_OBJECT, windows.OWNER_SECURITY_INFORMATION|windows.DACL_SECURITY_INFORMATION)
	if err == windows.ERROR_NOT_SUPPORTED || err == windows.ERROR_INVALID_FUNCTION || err == nil && security == nil {
		e.ours = true // the file system has no users
		return nil
	} else if err != nil {
		return err
	}
	return e.setSecurity(security)
}

func (e *entry) setSecurity(security *windows.SECURITY_DESCRIPTOR) error {
	user, err := thisUser()
	if err != nil {
		return err
	}
	e.owner = "nobody"
	if owner, _, _ := security.Owner(); owner != nil {
		e.owner = owner.String()
	}
	e.ours = e.owner == user || slices.Contains(roots, e.owner)

	const (
		deleteChild = 0x40
		control     = windows.GENERIC_ALL | windows.WRITE_DAC | windows.WRITE_OWNER
		// For a directory, writing is adding a file, and appending is adding a directory.
		add = windows.GENERIC_WRITE | windows.FILE_WRITE_DATA | windows.FILE_APPEND_DATA
	)
	rights, err := rightsOfAll(security)
	e.public, e.loose = rights&(control|add) != 0, rights&(control|deleteChild) != 0
	return err
}

// rightsOfAll returns what any user may be allowed. It errs towards more, by ignoring denials.
func rightsOfAll(security *windows.SECURITY_DESCRIPTOR) (rights windows.ACCESS_MASK, err error) {
	list, _, _ := security.DACL()
	if list == nil { // which allows everything
		return windows.GENERIC_ALL, nil
	}
	for i := range uint32(list.AceCount) {
		var ace *windows.ACCESS_ALLOWED_ACE
		if err := windows.GetAce(list, i, &ace); err != nil {
			return 0, err
		}
		if ace.Header.AceType != windows.ACCESS_ALLOWED_ACE_TYPE || ace.Header.AceFlags&windows.INHERIT_ONLY_ACE != 0 {
			continue
		}
		// An entry of this type ends in a SID, which starts at that field and lies within the list.
		if sid := (*windows.SID)(unsafe.Pointer(&ace.SidStart)); slices.Contains(crowds, sid.String()) {
			rights |= ace.Mask
		}
	}
	return rights, nil
}
