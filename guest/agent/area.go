package agent

import (
	"errors"
	"io/fs"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// maxLinks is Linux's own bound on the links in one path.
const maxLinks = 40

var errLeaves = errors.New("a link leads outside")

// area is a tmpfs that the host can reach in a session: the workspace, or /tmp.
// The agent is root and programs race with it, so it has the kernel resolve
// only one name at a time, in a folder that it holds open, and never a link.
type area struct {
	// names are the absolute paths that programs have for it.
	names []string
	// files is the folder that programs see. staging is beside it, and no path leads there.
	files, staging int
}

// place is a name in an open folder. Nothing need be there.
type place struct {
	folder int
	name   string
	// path leads there from the area's top, through no link.
	path string
}

func (p place) close() { unix.Close(p.folder) }

func (p place) stat() (stat unix.Stat_t, err error) {
	return stat, unix.Fstatat(p.folder, p.name, &stat, unix.AT_SYMLINK_NOFOLLOW)
}

func openFolder(in int, name string) (int, error) {
	return unix.Openat(in, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
}

func readLink(in int, name string) (string, error) {
	var target [unix.PathMax]byte
	n, err := unix.Readlinkat(in, name, target[:])
	return string(target[:max(n, 0)]), err
}

// way says how a path is walked.
type way int

const (
	// followLast follows a link at the path's end, as well as those before it.
	followLast way = 1 << iota
	makeFolders
	// guardFolders makes each folder on the way one that protects a read-only input.
	guardFolders
)

// locate walks a path. At a link it starts again from the top, with the link's target in the path.
func (a *area) locate(target string, how way) (place, error) {
	for range maxLinks {
		p, next, err := a.descend(target, how)
		if err != nil || next == "" {
			return p, err
		}
		if target, err = a.inside(next); err != nil {
			return place{}, err
		}
	}
	return place{}, unix.ELOOP
}

// descend reaches target, or gives the absolute path that a link or ".." turns it into.
func (a *area) descend(target string, how way) (_ place, next string, err error) {
	folder, err := openFolder(a.files, ".")
	if err != nil {
		return place{}, "", err
	}
	for walked := "."; ; {
		name, rest, more := strings.Cut(target, "/")
		if name == "" || name == "." {
			name = "."
		} else if name == ".." {
			next = path.Dir(path.Join(a.names[0], walked)) + "/" + rest
		} else if more || how&followLast != 0 {
			next = a.throughLink(folder, walked, name, target[len(name):])
		}
		if next == "" && how&guardFolders != 0 {
			err = guard(folder)
		}
		if walked = path.Join(walked, name); next == "" && err == nil && !more {
			return place{folder, name, walked}, "", nil
		}
		above := folder
		if next == "" && err == nil {
			folder, err = enter(above, name, how&makeFolders != 0)
		}
		if unix.Close(above); next != "" || err != nil {
			return place{}, next, err
		}
		target = rest
	}
}

// throughLink gives the absolute path of rest behind a link, or "" if name is none.
func (a *area) throughLink(folder int, walked, name, rest string) string {
	target, err := readLink(folder, name)
	if err != nil {
		return ""
	} else if path.IsAbs(target) {
		return target + rest
	}
	// Leading ".." can be resolved at once, as walked has no links.
	from := path.Join(a.names[0], walked)
	for strings.HasPrefix(target, "../") {
		from, target = path.Dir(from), target[len("../"):]
	}
	return from + "/" + target + rest
}

// inside makes an absolute path relative to the area.
func (a *area) inside(absolute string) (string, error) {
	absolute = "/" + strings.TrimLeft(absolute, "/")
	for _, name := range a.names {
		if rest, ok := strings.CutPrefix(absolute+"/", name+"/"); ok {
			return strings.TrimSuffix(rest, "/"), nil
		}
	}
	return "", errLeaves
}

func enter(in int, name string, create bool) (int, error) {
	folder, err := openFolder(in, name)
	if !create || !errors.Is(err, fs.ErrNotExist) {
		return folder, err
	}
	made := unix.Mkdirat(in, name, 0o755)
	if made != nil && !errors.Is(made, fs.ErrExist) {
		return -1, made
	}
	if folder, err = openFolder(in, name); err == nil && made == nil {
		if err = unix.Fchown(folder, sandboxID, sandboxID); err != nil {
			unix.Close(folder)
		}
	}
	return folder, err
}

// guard makes a folder root's, with the sticky bit: programs can add to it, but can't remove or rename what isn't their own.
func guard(folder int) error {
	return errors.Join(unix.Fchown(folder, 0, 0), unix.Fchmod(folder, 0o777|unix.S_ISVTX))
}

// readFolder gives the names in a folder that has just been opened.
func readFolder(folder int) (names []string, _ error) {
	buffer := make([]byte, 8<<10)
	for {
		n, err := unix.ReadDirent(folder, buffer)
		if err != nil || n == 0 {
			return names, err
		}
		_, _, names = unix.ParseDirent(buffer[:n], -1, names)
	}
}
