package boot

import (
	"bytes"
	"os"
	"path"
	"path/filepath"

	"github.com/cavaliergopher/cpio"

	"github.com/rung/rung/guest/agent/vm/abi"
)

// WriteInitrd writes the initial file system to the file at to: the program
// init, any others beside it, and the kernel's modules. It isn't compressed,
// which would only slow the boot.
func (k Kernel) WriteInitrd(to, init string, others ...string) error {
	modules, err := filepath.Glob(filepath.Join(k.Dir, modulesDir, "*.ko"))
	if err != nil {
		return err
	}
	var initrd bytes.Buffer
	archive := cpio.NewWriter(&initrd)
	add := func(name, source string) error {
		data, err := os.ReadFile(source)
		if err == nil {
			err = archive.WriteHeader(&cpio.Header{Name: name, Mode: cpio.TypeReg | 0o755, Size: int64(len(data))})
		}
		if err == nil {
			_, err = archive.Write(data)
		}
		return err
	}
	if err := add(abi.InitPath, init); err != nil {
		return err
	}
	for _, other := range others {
		if err := add(filepath.Base(other), other); err != nil {
			return err
		}
	}
	if err := archive.WriteHeader(&cpio.Header{Name: abi.ModulesDir, Mode: cpio.TypeDir | 0o755}); err != nil {
		return err
	}
	for _, module := range modules {
		if err := add(path.Join(abi.ModulesDir, filepath.Base(module)), module); err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return writeShared(to, initrd.Bytes())
}
