package platform

import (
	"errors"
	"os"
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/windows"
)

func sysOpen(path string) (*os.File, error) {
	f, err := createFile(path, windows.GENERIC_READ, shareAll, nil, windows.OPEN_EXISTING, windows.FILE_ATTRIBUTE_NORMAL)
	if err != nil {
		return os.Open(path) // which also opens a directory
	}
	return f, nil
}

// sysRename starts with os.Rename, which is denied if anyone has newPath open.
func sysRename(oldPath, newPath string) error {
	err := os.Rename(oldPath, newPath)
	if !errors.Is(err, windows.ERROR_ACCESS_DENIED) {
		return err
	}
	if info, statErr := os.Lstat(newPath); statErr != nil || !info.Mode().IsRegular() || info.Mode()&0o200 == 0 {
		return err // denied for another reason
	}
	if renameOver(oldPath, newPath) == nil {
		return nil
	}
	// An open file cannot be replaced here, but it can be moved and deleted.
	aside := oldPath + ".old"
	if err := os.Rename(newPath, aside); err != nil {
		return err
	}
	if err := os.Rename(oldPath, newPath); err != nil {
		return errors.Join(err, os.Rename(aside, newPath))
	}
	return os.Remove(aside)
}

// renameOver renames as POSIX does, where the system and the file system can.
func renameOver(oldPath, newPath string) error {
	newPath, err := filepath.Abs(newPath)
	if err != nil {
		return err
	}
	name, err := windows.UTF16FromString(newPath)
	if err != nil {
		return err
	}
	info := &struct { // FILE_RENAME_INFO
		flags     uint32
		directory windows.Handle
		nameBytes uint32
		name      [windows.MAX_LONG_PATH]uint16
	}{flags: windows.FILE_RENAME_REPLACE_IF_EXISTS | windows.FILE_RENAME_POSIX_SEMANTICS}
	if copy(info.name[:], name) < len(name) {
		return windows.ERROR_FILENAME_EXCED_RANGE
	}
	info.nameBytes = uint32(2 * (len(name) - 1)) // without the final zero

	f, err := createFile(oldPath, windows.DELETE|windows.SYNCHRONIZE, shareAll, nil, windows.OPEN_EXISTING, windows.FILE_ATTRIBUTE_NORMAL)
	if err != nil {
		return err
	}
	defer f.Close()
	size := uint32(unsafe.Offsetof(info.name)) + uint32(2*len(name))
	return windows.SetFileInformationByHandle(windows.Handle(f.Fd()), windows.FileRenameInfoEx, (*byte)(unsafe.Pointer(info)), size)
}

func sysCopyOwner(*os.File, os.FileInfo) {}
