package platform

import "os"

func sysLook(path string, _ bool) (entry, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return entry{}, err
	}
	e := describe(path, info)
	if info.Mode()&os.ModeSymlink != 0 {
		e.target, err = os.Readlink(path)
	}
	return e, err
}

func sysHardLinksProtected() bool { return false }

func sysCheckWritable(*os.File) error { return nil }
