// Package boot turns Debian's kernel package and the agent into the two files
// that a VM starts from.
package boot

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

const modulesDir = "modules"

// Extract takes the kernel and the named modules from a kernel package unpacked at root, and puts them in dir.
func Extract(root, dir string, modules ...string) error {
	found, _ := filepath.Glob(filepath.Join(root, "boot", "vmlinuz-*"))
	if len(found) != 1 {
		return fmt.Errorf("%s gave %d kernels, not one", Package, len(found))
	}
	bzImage, err := os.ReadFile(found[0])
	if err != nil {
		return err
	}
	kernel, err := unpackKernel(bzImage)
	if err != nil {
		return fmt.Errorf("%s: %w", filepath.Base(found[0]), err)
	}
	if err := writeShared(Kernel{Dir: dir}.Path(), kernel); err != nil {
		return err
	}
	release := strings.TrimPrefix(filepath.Base(found[0]), "vmlinuz-")
	return extractModules(root, release, filepath.Join(dir, modulesDir), modules)
}

// Offsets in the header of the x86 boot protocol.
const (
	setupSectorsAt  = 0x1f1
	magicAt         = 0x202
	payloadOffsetAt = 0x248
	payloadLengthAt = 0x24c
	sector          = 512
)

// unpackKernel returns the ELF file inside a bzImage.
func unpackKernel(bzImage []byte) ([]byte, error) {
	if len(bzImage) < payloadLengthAt+4 || string(bzImage[magicAt:magicAt+4]) != "HdrS" {
		return nil, errors.New("not an x86 kernel image")
	}
	start := (int(bzImage[setupSectorsAt])+1)*sector + int(binary.LittleEndian.Uint32(bzImage[payloadOffsetAt:]))
	// The payload's last four bytes are its unpacked size.
	end := start + int(binary.LittleEndian.Uint32(bzImage[payloadLengthAt:])) - 4
	if end < start || end > len(bzImage) {
		return nil, errors.New("the kernel image is cut short")
	}
	kernel, err := decompress(bzImage[start:end])
	if err == nil && !bytes.HasPrefix(kernel, []byte(elf.ELFMAG)) {
		err = errors.New("the kernel is compressed with neither zstd nor xz")
	}
	return kernel, err
}

// decompress undoes zstd or xz, and returns anything else as it is.
func decompress(data []byte) ([]byte, error) {
	switch {
	case bytes.HasPrefix(data, []byte("\x28\xb5\x2f\xfd")):
		decoder, err := zstd.NewReader(nil)
		if err != nil {
			return nil, err
		}
		defer decoder.Close()
		return decoder.DecodeAll(data, nil)
	case bytes.HasPrefix(data, []byte("\xfd7zXZ\x00")):
		reader, err := xz.NewReader(bytes.NewReader(data))
		if err != nil {
			return nil, err
		}
		return io.ReadAll(reader)
	}
	return data, nil
}

// writeShared writes a file that a VMM's uid can read, whatever the umask.
func writeShared(path string, data []byte) error {
	if err := os.WriteFile(path, data, 0o644); err != nil {
		return err
	}
	return os.Chmod(path, 0o644)
}
