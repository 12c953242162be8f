package agent

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

// entry describes what has a stamp, but for a link's target.
func (k *keptSpace) entry(path string, s stamp) tiers.Entry {
	e := tiers.Entry{Path: path, Type: s.kind(), Mode: s.mode & 0o777, Modified: s.modified, Guarded: s.guarded()}
	if e.Type == api.TypeFile {
		e.Size, e.Version = s.size, s.version()
		k.mu.Lock()
		defer k.mu.Unlock()
		if earlier, ok := k.restored[e.Version]; ok {
			e.Version = earlier
		}
	}
	return e
}

func (k *keptSpace) describe(p place) (tiers.Entry, error) {
	stat, err := p.stat()
	e := k.entry(p.path, stampOf(stat))
	if err == nil && e.Type == api.TypeLink {
		e.Target, err = readLink(p.folder, p.name)
	}
	return e, err
}

// stat describes what a link leads to, or the link itself if that is nothing inside.
func (k *keptSpace) stat(path string) (tiers.Entry, error) {
	look := func(how way) (tiers.Entry, error) {
		p, err := k.locate(path, how)
		if err != nil {
			return tiers.Entry{}, err
		}
		defer p.close()
		return k.describe(p)
	}
	e, err := look(0)
	if err == nil && e.Type == api.TypeLink {
		if behind, err := look(followLast); err == nil {
			behind.Target = e.Target
			return behind, nil
		}
	}
	return e, err
}

// open opens a regular file. It leaves a pipe alone, and doesn't wait on one that is slipped in.
func (k *keptSpace) open(path string, how way) (*os.File, stamp, error) {
	p, err := k.locate(path, how)
	if err != nil {
		return nil, stamp{}, err
	}
	defer p.close()
	stat, err := p.stat()
	if err = regular(&stat, err); err != nil {
		return nil, stamp{}, err
	}
	fd, err := unix.Openat(p.folder, p.name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, stamp{}, err
	}
	if err := regular(&stat, unix.Fstat(fd, &stat)); err != nil {
		unix.Close(fd)
		return nil, stamp{}, err
	}
	return os.NewFile(uintptr(fd), path), stampOf(stat), nil
}

func regular(stat *unix.Stat_t, err error) error {
	switch kind := stampOf(*stat).kind(); {
	case err != nil || kind == api.TypeFile:
		return err
	case kind == api.TypeFolder:
		return unix.EISDIR
	}
	return errNotRegular
}

func (k *keptSpace) mkdir(path string) (tiers.Entry, error) {
	a, target := k.areaOf(path)
	k.mu.Lock()
	p, err := a.locate(target+"/.", makeFolders)
	if err == nil {
		defer p.close()
		k.acceptLocked(a, p.path, nil)
	}
	k.mu.Unlock()
	if err != nil {
		return tiers.Entry{}, err
	}
	return k.describe(p)
}

// movable fails unless there is something here that the host may take away.
func (p place) movable() error {
	stat, err := p.stat()
	switch {
	case p.path == ".":
		return errTop
	case err == nil && stampOf(stat).guarded():
		return errGuarded
	}
	return err
}

// move's errors are explained already, as they may be about either path.
func (k *keptSpace) move(from, to string) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	a, _ := k.areaOf(from)
	source, err := k.locate(from, 0)
	if err != nil {
		return k.explain(from, err)
	}
	defer source.close()
	if other, _ := k.areaOf(to); other != a {
		return k.explain(from, unix.EXDEV)
	} else if err := source.movable(); err != nil {
		return k.explain(from, err)
	}
	target, err := k.locate(to, makeFolders)
	if err != nil {
		return k.explain(to, err)
	}
	defer target.close()
	if err = target.movable(); err == nil || errors.Is(err, unix.ENOENT) {
		err = unix.Renameat(source.folder, source.name, target.folder, target.name)
	}
	if errors.Is(err, unix.EINVAL) {
		return k.explain(from, err)
	} else if err == nil && a == k.work {
		k.ledger.accept(a.files, target.path, k.ledger.detach(source.path))
	}
	return k.explain(to, err)
}

func (k *keptSpace) remove(path string) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	p, err := k.locate(path, 0)
	if err != nil {
		return err
	}
	defer p.close()
	if err := p.movable(); err != nil {
		return err
	}
	folder, err := os.OpenRoot(descriptorPath(p.folder))
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := folder.RemoveAll(p.name); errors.Is(err, unix.ENOTEMPTY) {
		return api.Errorf(api.CodeInvalidRequest, "%.200q can't be removed while a program is writing in it: stop that first", path)
	} else if err != nil {
		return err
	}
	if a, _ := k.areaOf(path); a == k.work {
		k.ledger.detach(p.path)
	}
	return nil
}
