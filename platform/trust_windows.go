package platform

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/windows"
)

// sysNormalize takes out "..", which Windows does before it follows any link. It keeps
// a final separator, which asks for a directory.
func sysNormalize(path string) string {
	clean := filepath.Clean(path)
	if os.IsPathSeparator(path[len(path)-1]) && !os.IsPathSeparator(clean[len(clean)-1]) {
		clean += `\`
	}
	return clean
}

func sysJoin(dir, name string) string { return filepath.Join(dir, name) }

const shareAll = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE

func sysLook(path string, isLast bool) (entry, error) {
	const flags = windows.FILE_FLAG_BACKUP_SEMANTICS | windows.FILE_FLAG_OPEN_REPARSE_POINT
	f, err := createFile(path, windows.READ_CONTROL|windows.FILE_READ_ATTRIBUTES, shareAll, nil, windows.OPEN_EXISTING, flags)
	if errors.Is(err, fs.ErrPermission) && !isLast {
		// Windows lets a user pass directories that they cannot read.
		if info, statErr := os.Lstat(path); statErr != nil || info.IsDir() {
			return entry{path: path, hidden: true, owner: "an unknown user", public: true, loose: true}, nil
		}
	}
	if err != nil {
		return entry{}, err
	}
	defer f.Close()
	e, err := sysDescribe(f)
	if err != nil || !e.opaque {
		return e, err
	}
	// Links and junctions have a target. Other reparse points, such as a file in the
	// cloud, are their driver's to open.
	if e.target, _ = os.Readlink(path); e.target == "" && e.info.Mode()&fs.ModeSymlink != 0 {
		return entry{}, errors.New("a link cannot be read")
	}
	return e, nil
}

func sysDescribe(f *os.File) (entry, error) {
	info, err := f.Stat()
	e := entry{path: f.Name(), info: info}
	if err != nil || info.Mode()&(fs.ModeDevice|fs.ModeNamedPipe) != 0 {
		e.ours = true
		return e, err
	}
	var file windows.ByHandleFileInformation
	if err := windows.GetFileInformationByHandle(windows.Handle(f.Fd()), &file); err != nil {
		return entry{}, err
	}
	e.opaque = file.FileAttributes&windows.FILE_ATTRIBUTE_REPARSE_POINT != 0
	err = e.readSecurity(windows.Handle(f.Fd()))
	e.linked = file.NumberOfLinks > 1 && !info.IsDir() && e.public // to link a file, one must be able to write it
	return e, err
}

func sysOpenEntry(e entry, flag int) (*os.File, error) {
	var flags uint32 = windows.FILE_ATTRIBUTE_NORMAL
	if !e.opaque {
		flags |= windows.FILE_FLAG_OPEN_REPARSE_POINT
	}
	// As in package os, a file that is open for writing cannot be removed.
	const access, share = windows.GENERIC_READ | windows.GENERIC_WRITE, shareAll &^ windows.FILE_SHARE_DELETE
	switch flag {
	case os.O_RDONLY:
		return createFile(e.path, windows.GENERIC_READ, shareAll, nil, windows.OPEN_EXISTING, flags)
	case os.O_RDWR:
		return createFile(e.path, access, share, nil, windows.OPEN_EXISTING, flags)
	}
	private, err := privateAttributes()
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: e.path, Err: err}
	}
	return createFile(e.path, access, share, private, windows.CREATE_NEW, flags)
}

func createFile(path string, access, share uint32, security *windows.SecurityAttributes, disposition, flags uint32) (*os.File, error) {
	name, err := windows.UTF16PtrFromString(extended(path))
	var h windows.Handle
	if err == nil {
		h, err = windows.CreateFile(name, access, share, security, disposition, flags, 0)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(h), path), nil
}

// extended returns a long path in the form that Windows needed before version 1703.
func extended(path string) string {
	const longest = 247
	full, err := filepath.Abs(path)
	switch {
	case err != nil || len(full) <= longest || strings.HasPrefix(full, `\\?\`) || strings.HasPrefix(full, `\\.\`):
		return path
	case strings.HasPrefix(full, `\\`):
		return `\\?\UNC` + full[1:]
	}
	return `\\?\` + full
}

func sysCheckWritable(*os.File) error { return nil }
