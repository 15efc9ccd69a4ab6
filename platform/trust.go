package platform

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Resolve follows the symbolic links in path, and returns the path that they end in
// and the file that is there, or a nil FileInfo if only its directory is.
//
// It refuses what another user may have planted, with an error that wraps
// fs.ErrPermission. In a directory that every user can write, a file, link or directory
// must belong to this user, to root, or to the owner of a directory that leads to it,
// and must not be a hard link that another user could have made. Without the sticky bit
// that holds at any depth. A relative path starts from the working directory, which is
// trusted.
//
// Another user's directory that not everyone can write is accepted if it, or the file,
// is shared with a group of this process. That holds neither for root, who needs no such
// grant, nor on Windows, where anyone can give one. There, SYSTEM, Administrators and
// TrustedInstaller count as root.
func Resolve(path string) (string, fs.FileInfo, error) {
	w, err := resolve(path)
	if err != nil {
		return "", nil, err
	}
	return w.last.path, w.last.info, nil
}

// OpenTrusted opens the file that [Resolve] finds, and holds the open file to the same
// rule. Its Name is the resolved path. The flag is one of these:
//
//	os.O_RDONLY                          as by [Open]
//	os.O_RDWR
//	os.O_RDWR | os.O_CREATE | os.O_EXCL  for a file that only this user and root can use
//
// A file on hugetlbfs, which can be written only through a mapping, is refused for
// writing with errors.ErrUnsupported.
func OpenTrusted(path string, flag int) (*os.File, error) {
	create := flag == os.O_RDWR|os.O_CREATE|os.O_EXCL
	if !create && flag != os.O_RDONLY && flag != os.O_RDWR {
		return nil, &fs.PathError{Op: "open", Path: path, Err: fs.ErrInvalid}
	}
	w, err := resolve(path)
	if err != nil {
		return nil, err
	}
	if w.last.info == nil && !create {
		return nil, &fs.PathError{Op: "open", Path: path, Err: w.missing}
	}
	f, err := sysOpenEntry(w.last, flag)
	if err != nil {
		return nil, err
	}
	opened, err := sysDescribe(f)
	if err == nil {
		err = w.acceptLast(opened)
	}
	if err == nil && flag != os.O_RDONLY {
		err = sysCheckWritable(f)
	}
	if err != nil {
		if f.Close(); create {
			os.Remove(f.Name())
		}
		return nil, &fs.PathError{Op: "open", Path: path, Err: cause(err)}
	}
	return f, nil
}

// An entry is what a name in a directory stands for.
type entry struct {
	path string
	info fs.FileInfo
	// target is where a link leads.
	target string
	// opaque marks a link that only the system can follow. The rest describes its end.
	opaque bool
	// hidden marks a directory of which nothing can be learned, but which can be passed.
	hidden bool

	owner  string
	ours   bool // the owner is this user or root
	public bool // every user can write it, or add names to it
	loose  bool // and can replace the names of others
	shared bool // with a group of this process, so its owner is in that group too
	linked bool // it has a second name, and another user could have made either
}

func (e entry) isDir() bool { return e.hidden || e.info != nil && e.info.IsDir() }

// A walk follows a path one name at a time.
type walk struct {
	// dir is the directory that has been reached. No link but an opaque one leads to it.
	dir entry
	// exposer is the directory through which any user could have put a name in dir.
	exposer *entry
	// owners have a directory on the way, so the rest of the path is theirs to choose.
	owners []string
	// doubt refuses a directory of the user doubted, unless that user has shared the file.
	doubt   error
	doubted string

	last    entry // with no info if it is missing
	missing error
}

func resolve(path string) (*walk, error) {
	w := new(walk)
	if err := w.follow(path); err != nil {
		if w.doubt != nil {
			err = w.doubt
		}
		return nil, &fs.PathError{Op: "open", Path: path, Err: cause(err)}
	}
	return w, nil
}

// cause drops the part of a path at which a call failed, as the system's own errors do.
func cause(err error) error {
	if named, ok := err.(*fs.PathError); ok {
		return named.Err
	}
	return err
}

func (w *walk) follow(path string) error {
	if path == "" {
		return fs.ErrNotExist
	}
	names, err := w.start(path)
	for links := 0; err == nil; {
		name, isLast := names[0], len(names) == 1
		names = names[1:]
		path := sysJoin(w.dir.path, name)
		var e entry
		switch e, err = sysLook(path, isLast); {
		case isLast && errors.Is(err, fs.ErrNotExist):
			w.last, w.missing = entry{path: path}, cause(err)
			return w.doubt
		case err != nil:
			return err
		case e.target == "" && isLast:
			w.last = e
			return w.acceptLast(e)
		case name == "." || name == "..": // which nobody plants
			if w.exposer != nil {
				e.owner = "" // but what led to them may have been swapped
			}
		default:
			if err := w.accept(e); err != nil {
				return err
			}
		}
		if e.target == "" {
			w.enter(e)
			continue
		}
		const maxLinks = 255
		if links++; links > maxLinks {
			return errors.New("too many links")
		}
		var first []string
		first, err = w.start(e.target)
		names = append(first, names...)
	}
	return err
}

// start goes to the directory in which path starts, and returns its names, of which
// there is at least one.
func (w *walk) start(path string) ([]string, error) {
	path = sysNormalize(path)
	root := filepath.VolumeName(path)
	rest := path[len(root):]
	names := strings.FieldsFunc(rest, func(r rune) bool { return r == filepath.Separator })
	if rest == "" || os.IsPathSeparator(rest[len(rest)-1]) {
		names = append(names, ".")
	}
	switch {
	case rest != "" && os.IsPathSeparator(rest[0]):
		if root == "" {
			root = filepath.VolumeName(w.dir.path)
		}
		root += rest[:1]
	case root == "" && w.dir.path != "":
		return names, nil
	default:
		root += "."
	}
	e, err := sysLook(root, false)
	if err == nil {
		w.exposer = nil
		w.enter(e)
	}
	return names, err
}

func (w *walk) enter(dir entry) {
	w.dir = dir
	if w.doubt == nil && !dir.hidden {
		w.owners = append(w.owners, dir.owner)
	}
	switch {
	case w.exposer != nil && w.exposer.loose: // so dir may have been swapped since it was seen
	case dir.public:
		w.exposer = &dir
	default:
		w.exposer = nil
	}
}

// accept judges an entry of w.dir.
func (w *walk) accept(e entry) error {
	switch {
	case w.exposer == nil, e.hidden && w.dir.hidden:
		return nil
	case e.linked && w.dir.public:
		return w.refuse(e, "has another hard link")
	case e.ours || slices.Contains(w.owners, e.owner), e.shared && (e.isDir() || !w.dir.public):
		return nil
	}
	err := w.refuse(e, "belongs to "+e.owner)
	if e.isDir() && !e.public && w.doubt == nil {
		w.doubt, w.doubted = err, e.owner
		return nil
	}
	return err
}

// acceptLast judges the entry in which the path ends.
func (w *walk) acceptLast(e entry) error {
	if err := w.accept(e); err != nil || e.shared && e.owner == w.doubted {
		return err
	}
	return w.doubt
}

func (w *walk) refuse(e entry, reason string) error {
	access := "can"
	if w.exposer.hidden {
		access = "may be able to"
	}
	return fmt.Errorf("%w: %s may have been planted: it %s, and every user %s write %s", fs.ErrPermission, e.path, reason, access, w.exposer.path)
}
