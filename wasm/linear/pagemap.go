package linear

import (
	"encoding/binary"
	"errors"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// pageMap asks the kernel which pages of a private file mapping were written:
// those that are present or swapped, and no longer the file's.
type pageMap struct {
	file *os.File
	// canScan is true until the kernel refuses PAGEMAP_SCAN, which came with Linux 6.7.
	canScan bool
	regions []pageRegion
	entries []byte
	spans   []span
}

// span is a range of bytes in a memory.
type span struct{ start, end int }

var errUnknown = errors.New("the written pages aren't known")

// openPageMap returns nil where the page map is missing, or it or the count of faults misses a write, as in some sandboxes.
func openPageMap() *pageMap {
	f, err := os.Open("/proc/self/pagemap")
	if err != nil {
		return nil
	}
	p := &pageMap{file: f, canScan: true, regions: make([]pageRegion, privateCap/os.Getpagesize())}
	if probe, err := unix.Mmap(-1, 0, os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON); err == nil {
		defer func() { _ = unix.Munmap(probe) }()
		before := p.faults()
		probe[0] = 1
		if spans, _ := p.private(probe); len(spans) == 1 && p.faults() > before {
			return p
		}
	}
	_ = f.Close()
	return nil
}

// faults counts the page faults of the whole process, or is 0 if it can't.
func (p *pageMap) faults() int64 {
	var usage unix.Rusage
	if p == nil || unix.Getrusage(unix.RUSAGE_SELF, &usage) != nil {
		return 0
	}
	return usage.Minflt + usage.Majflt
}

// private lists the written parts of memory. The list lasts until the next call.
func (p *pageMap) private(memory []byte) ([]span, error) {
	if p == nil {
		return nil, errUnknown
	}
	p.spans = p.spans[:0]
	base := uint64(uintptr(unsafe.Pointer(&memory[0])))
	if p.canScan {
		err := p.scan(base, uint64(len(memory)))
		if err == nil || errors.Is(err, errUnknown) {
			return p.spans, err
		}
		p.canScan = false
	}
	err := p.read(base, len(memory))
	return p.spans, err
}

// pageRegion and scanArgs are the kernel's page_region and pm_scan_arg.
type (
	pageRegion struct{ start, end, categories uint64 }
	scanArgs   struct {
		size, flags, start, end, walkEnd, vec, vecLen, maxPages uint64
		inverted, required, anyOf, returned                     uint64
	}
)

func (p *pageMap) scan(base, size uint64) error {
	const pagemapScan, isFile, isPresent, isSwapped = 0xc0606610, 1 << 2, 1 << 3, 1 << 4
	args := scanArgs{
		size: uint64(unsafe.Sizeof(scanArgs{})), start: base, end: base + size,
		vec: uint64(uintptr(unsafe.Pointer(&p.regions[0]))), vecLen: uint64(len(p.regions)),
		inverted: isFile, required: isFile, anyOf: isPresent | isSwapped, returned: isFile,
	}
	n, _, errno := unix.RawSyscall(unix.SYS_IOCTL, p.file.Fd(), pagemapScan, uintptr(unsafe.Pointer(&args)))
	runtime.KeepAlive(p)
	if errno != 0 {
		return errno
	}
	if int(n) == len(p.regions) {
		return errUnknown
	}
	for _, r := range p.regions[:n] {
		p.spans = append(p.spans, span{int(r.start - base), int(r.end - base)})
	}
	return nil
}

func (p *pageMap) read(base uint64, size int) error {
	const isFile, isSwapped, isPresent = 1 << 61, 1 << 62, 1 << 63
	page := os.Getpagesize()
	if len(p.entries) != size/page*8 {
		p.entries = make([]byte, size/page*8)
	}
	if _, err := p.file.ReadAt(p.entries, int64(base)/int64(page)*8); err != nil {
		return err
	}
	for i := range size / page {
		if entry := binary.NativeEndian.Uint64(p.entries[i*8:]); entry&(isPresent|isSwapped) != 0 && entry&isFile == 0 {
			p.spans = append(p.spans, span{i * page, (i + 1) * page})
		}
	}
	return nil
}
