package platform

import (
	"sync"
	"unsafe"

	"golang.org/x/sys/windows"
)

// sysMap ignores HugePages: large pages need a privilege, and can never be
// released.
func sysMap(size int, _ MapOptions) ([]byte, error) {
	addr, err := windows.VirtualAlloc(0, uintptr(size), windows.MEM_RESERVE|windows.MEM_COMMIT, windows.PAGE_READWRITE)
	if err != nil {
		return nil, err
	}
	return mappedBytes(addr, size), nil
}

// mappedBytes returns the mapping at addr. That is outside the Go heap, so it can
// become a pointer.
func mappedBytes(addr uintptr, size int) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(nil, addr)), size)
}

// workingSet serializes changes to the process's working-set limits.
var workingSet sync.Mutex

// sysLock locks b. A process can lock no more than its minimum working set, so
// that is raised when it is too small. Later locks reuse the room.
func sysLock(b []byte) error {
	workingSet.Lock()
	defer workingSet.Unlock()
	size := uintptr(len(b))
	if err := windows.VirtualLock(address(b), size); err != windows.ERROR_WORKING_SET_QUOTA {
		return err
	}
	var (
		lo, hi uintptr
		flags  uint32
	)
	self := windows.CurrentProcess()
	windows.GetProcessWorkingSetSizeEx(self, &lo, &hi, &flags)
	grow := size + size/256 + 1<<20 // page tables count too
	if err := windows.SetProcessWorkingSetSizeEx(self, lo+grow, hi+grow, flags); err != nil {
		return err
	}
	return windows.VirtualLock(address(b), size)
}

// sysRelease resets the pages, since decommitted ones would fault when read.
func sysRelease(b []byte) error {
	// VirtualUnlock unlocks pages that are locked, and drops those that are not
	// from the working set, which it reports as an error. Each call does one.
	size := uintptr(len(b))
	_ = windows.VirtualUnlock(address(b), size)
	_, err := windows.VirtualAlloc(address(b), size, windows.MEM_RESET, windows.PAGE_READWRITE)
	_ = windows.VirtualUnlock(address(b), size)
	return err
}

func sysUnmap(b []byte) error { return windows.VirtualFree(address(b), 0, windows.MEM_RELEASE) }

var queryWorkingSet = kernel32.NewProc("K32QueryWorkingSetEx")

func sysResidentPages(b []byte, pages int) (n int, err error) {
	states := make([]struct{ address, attributes uintptr }, pages) // PSAPI_WORKING_SET_EX_INFORMATION
	for i := range states {
		states[i].address = address(b) + uintptr(i*(len(b)/pages))
	}
	size := uintptr(pages) * unsafe.Sizeof(states[0])
	if ok, _, err := queryWorkingSet.Call(uintptr(windows.CurrentProcess()), uintptr(unsafe.Pointer(&states[0])), size); ok == 0 {
		return 0, err
	}
	for _, state := range states {
		n += int(state.attributes & 1)
	}
	return n, nil
}
