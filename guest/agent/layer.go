package agent

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/rung/rung/guest/node"
	"github.com/rung/rung/guest/protocol"
)

const (
	layerDir = runnersDir + "/packages"
	// layerSlackMB is room for files' last pages, which a tmpfs counts whole.
	layerSlackMB = 64
)

// mountLayer unpacks packages where programs find them. After a failure nothing is left of them.
func (a *agent) mountLayer(request protocol.Mount, archive io.Reader) error {
	o := &a.outfit
	o.mu.Lock()
	again := o.mounted
	o.mounted = true
	o.mu.Unlock()
	if again {
		return errors.New("the sandbox already has a layer of packages")
	}
	err := fillLayer(request.Bytes, archive)
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.mounted = err == nil; err != nil {
		return fmt.Errorf("unpacking the packages: %w", err)
	}
	for name, folder := range map[string]string{"PATH": "/bin", "PYTHONPATH": "/python", "NODE_PATH": "/node_modules"} {
		if _, err := os.Stat(layerDir + folder); err == nil {
			o.extendLocked(name, layerDir+folder)
		}
	}
	if o.lists["NODE_PATH"] != "" {
		o.extendLocked("NODE_OPTIONS", "--require="+runnersDir+"/node/"+node.LayerShim)
	}
	return nil
}

func fillLayer(size int64, archive io.Reader) error {
	if err := os.MkdirAll(layerDir, 0o755); err != nil {
		return err
	}
	if err := mountTmpfs(layerDir, "mode=0755", (size+size/2)>>20+layerSlackMB); err != nil {
		return err
	}
	err := unpack(layerDir, archive)
	if err == nil {
		err = os.NewSyscallError("making them read-only",
			unix.Mount("", layerDir, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY|unix.MS_NOSUID|unix.MS_NODEV, ""))
	}
	if err != nil {
		return errors.Join(err, unix.Unmount(layerDir, unix.MNT_DETACH))
	}
	return nil
}

// unpacker keeps the last folder open, as neighbours in an archive mostly share one.
type unpacker struct {
	root, folder *os.Root
	folderName   string
	buffer       []byte
}

// unpack writes nothing outside dir, whatever the archive's names and links say.
func unpack(dir string, archive io.Reader) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	u := &unpacker{root: root, buffer: make([]byte, 256<<10)}
	defer u.leave()
	for entries := tar.NewReader(archive); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			// Only the stream's own end tells a whole archive from one that was cut between entries.
			_, err = io.Copy(io.Discard, archive)
			return err
		} else if err != nil {
			return err
		}
		if err := u.add(header, entries); err != nil {
			return fmt.Errorf("%q: %w", header.Name, err)
		}
	}
}

func (u *unpacker) add(header *tar.Header, content io.Reader) error {
	name := path.Clean(header.Name)
	if header.Typeflag == tar.TypeDir {
		return u.enter(name)
	}
	if err := u.enter(path.Dir(name)); err != nil {
		return err
	}
	switch {
	case header.Typeflag == tar.TypeReg:
		return u.write(path.Base(name), header, content)
	case header.Typeflag != tar.TypeSymlink:
		return errors.New("it isn't a folder, a file or a symbolic link")
	case path.IsAbs(header.Linkname) || !filepath.IsLocal(path.Join(path.Dir(name), header.Linkname)):
		return errors.New("the link leads out of the layer")
	}
	return u.folder.Symlink(header.Linkname, path.Base(name))
}

func (u *unpacker) write(name string, header *tar.Header, content io.Reader) error {
	mode := os.FileMode(0o644)
	if header.Mode&0o111 != 0 {
		mode = 0o755
	}
	file, err := u.folder.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL|unix.O_NONBLOCK, mode)
	if err != nil {
		return err
	}
	// Hiding the file's ReadFrom keeps it from making a buffer for each file.
	_, err = io.CopyBuffer(struct{ io.Writer }{file}, content, u.buffer)
	// Python's compiled files are valid only beside a source of the same time.
	return errors.Join(err, file.Close(), u.folder.Chtimes(name, header.ModTime, header.ModTime))
}

func (u *unpacker) enter(name string) (err error) {
	if u.folder != nil && u.folderName == name {
		return nil
	}
	u.leave()
	if err = u.root.MkdirAll(name, 0o755); err == nil {
		u.folderName = name
		u.folder, err = u.root.OpenRoot(name)
	}
	return err
}

func (u *unpacker) leave() {
	if u.folder != nil {
		u.folder.Close()
		u.folder = nil
	}
}
