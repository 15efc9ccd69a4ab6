package filesys

import (
	"os"

	"golang.org/x/sys/windows"
)

func inMemory(*os.File) bool { return false }

// isRemote asks which network protocol serves the file, which fails for a local one.
func isRemote(f *os.File) bool {
	var info [256]byte // a FILE_REMOTE_PROTOCOL_INFO, with room to spare
	return windows.GetFileInformationByHandleEx(windows.Handle(f.Fd()), windows.FileRemoteProtocolInfo, &info[0], uint32(len(info))) == nil
}

func identify(f *os.File) (Identity, error) {
	var i windows.ByHandleFileInformation
	err := windows.GetFileInformationByHandle(windows.Handle(f.Fd()), &i)
	return Identity{uint64(i.VolumeSerialNumber), uint64(i.FileIndexHigh)<<32 | uint64(i.FileIndexLow)}, err
}
