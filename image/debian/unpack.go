package debian

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

//go:embed unpack.sh
var unpackScript string

var (
	packageName = regexp.MustCompile(`^[a-z0-9][a-z0-9.+-]+$`)
	codeName    = regexp.MustCompile(`^[a-z]+$`)
)

// Package is one version of a package.
type Package struct{ Name, Version string }

// Unpack puts the files of one package of a release, for this architecture,
// into dir, and runs none of its scripts. A metapackage stands for its first
// dependency, so the result says which package it was.
func Unpack(ctx context.Context, release, name, dir string) (Package, error) {
	if !codeName.MatchString(release) || !packageName.MatchString(name) {
		return Package{}, fmt.Errorf("%q and %q are not the names of a Debian release and a package", release, name)
	}
	if err := checkArchive(keyrings, release); err != nil {
		return Package{}, err
	}
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o755)
	}
	if err != nil {
		return Package{}, err
	}
	// Within dir, so that whoever clears up after a crash clears this too.
	tmp, err := os.MkdirTemp(dir, ".apt")
	if err != nil {
		return Package{}, err
	}
	defer func() { _ = os.RemoveAll(tmp) }()

	// With nothing to extract, mmdebstrap only sets apt up and calls the hook.
	err = job{
		release: release, target: filepath.Join(tmp, "root"), tmp: tmp,
		args: []string{"--mode=chrootless", "--skip=check/chrootless", "--variant=extract", "--format=directory", `--extract-hook=sh -c "$RUNG_UNPACK"`},
		env:  []string{"RUNG_UNPACK=" + unpackScript, "RUNG_PACKAGE=" + name, "RUNG_DIR=" + dir, "RUNG_SCRATCH=" + tmp},
	}.run(ctx)
	if err != nil {
		return Package{}, fmt.Errorf("fetching %s from Debian %s: %w", name, release, err)
	}
	unpacked, err := os.ReadFile(filepath.Join(tmp, "unpacked"))
	name, version, _ := strings.Cut(strings.TrimSpace(string(unpacked)), "\t")
	return Package{name, version}, err
}
