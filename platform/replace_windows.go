package platform

import (
	"errors"
	"os"
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/windows"
)

// openSharing opens path, and lets others read, write, rename and delete it.
func openSharing(path string, access uint32) (windows.Handle, error) {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return windows.InvalidHandle, err
	}
	const share = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	return windows.CreateFile(name, access, share, nil, windows.OPEN_EXISTING, windows.FILE_ATTRIBUTE_NORMAL, 0)
}

func sysOpen(path string) (*os.File, error) {
	h, err := openSharing(path, windows.GENERIC_READ)
	if err != nil {
		// Package os reaches longer paths, and words the error as usual.
		return os.Open(path)
	}
	return os.NewFile(uintptr(h), path), nil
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

	h, err := openSharing(oldPath, windows.DELETE|windows.SYNCHRONIZE)
	if err != nil {
		return err
	}
	defer windows.CloseHandle(h)
	size := uint32(unsafe.Offsetof(info.name)) + uint32(2*len(name))
	return windows.SetFileInformationByHandle(h, windows.FileRenameInfoEx, (*byte)(unsafe.Pointer(info)), size)
}
