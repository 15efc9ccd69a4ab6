package platform

import "errors"

// setOpenFileLock is F_OFD_SETLK, which package unix does not name on macOS.
const setOpenFileLock = 90

func sysReserve(fd uintptr, length, size int64, _ HugePages) error {
	return appendZeros(fd, length, size)
}

func sysMapFile(fd uintptr, size int, _ HugePages) ([]byte, error) {
	return mmapFile(fd, nil, size, 0)
}

func sysDetach([]byte) error { return errors.ErrUnsupported }
