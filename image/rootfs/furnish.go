package rootfs

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/rung/rung/tiers"
)

const hosts = "127.0.0.1 localhost sandbox\n::1 localhost ip6-localhost ip6-loopback\n"

// Furnish adds what a sandbox needs in its read-only root, in place of
// whatever the image had there: mount points, the user, and a name for loopback.
func (t *Tree) Furnish() error {
	t.used = Limits{}
	var errs []error
	put := func(name string, write func(at string) error) {
		at, err := t.locate(name)
		if err == nil {
			err = t.vacate(at)
		}
		if err == nil {
			err = write(at)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("making %s: %w", name, err))
		}
	}
	file := func(name, content string) {
		put(name, func(at string) error { return t.create(at, 0o644, strings.NewReader(content)) })
	}

	// These two are real folders, so that no link moves a mount.
	for _, name := range []string{"home", "mnt"} {
		if !t.folders[name] {
			put(name, t.mkdirAll)
		}
	}
	for _, name := range []string{tiers.Workspace, tiers.Home, "/dev", "/proc", "/sys", "/run", "/.rung"} {
		put(name, t.mkdirAll)
	}
	put("/tmp", func(at string) error { return errors.Join(t.mkdirAll(at), t.root.Chmod(at, 0o777|fs.ModeSticky)) })
	for _, name := range []string{tiers.WorkspaceAlias, tiers.UserAlias} {
		put(name, func(at string) error { return t.root.Symlink(tiers.Workspace, at) })
	}
	file("/.rung/agent", "")
	file("/etc/hosts", hosts)
	file("/etc/passwd", t.accounts("/etc/passwd", "root:x:0:0:root:/root:/bin/sh")+"sandbox:x:1000:1000::"+tiers.Home+":"+t.shell()+"\n")
	file("/etc/group", t.accounts("/etc/group", "root:x:0:")+"sandbox:x:1000:\n")
	return errors.Join(errs...)
}

// accounts returns the lines of a passwd or group file but for those that have
// the sandbox's name or id.
func (t *Tree) accounts(name, ifAbsent string) string {
	data, err := t.ReadFile(name)
	if err != nil {
		return ifAbsent + "\n"
	}
	var kept strings.Builder
	for line := range strings.SplitSeq(string(data), "\n") {
		if f := strings.Split(line, ":"); len(f) > 2 && f[0] != "sandbox" && f[2] != "1000" {
			kept.WriteString(line + "\n")
		}
	}
	return kept.String()
}

func (t *Tree) shell() string {
	if _, err := t.Stat("/bin/bash"); err == nil {
		return "/bin/bash"
	}
	return "/bin/sh"
}
