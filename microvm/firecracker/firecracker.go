// Package firecracker runs VMs on Firecracker, each under its jailer with a
// uid, a chroot and namespaces of its own, and with its seccomp filters on.
package firecracker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/rung/rung/microvm/vmm"
)

// oldest is the first release whose restores tell every guest kernel to reseed.
var oldest = []int{1, 16, 1}

const install = "install Firecracker 1.16.1 or later from https://github.com/firecracker-microvm/firecracker/releases: " +
	"put the archive's firecracker and jailer on PATH, or name them in RUNG_FIRECRACKER and RUNG_JAILER"

// Driver is a vmm.VMM.
type Driver struct {
	firecracker, jailer, version string
	files                        stage
}

// Find checks the two programs, which are looked for on PATH if their paths
// are empty. It starts no VM. The driver may keep files in the folder dir.
func Find(ctx context.Context, firecrackerPath, jailerPath, dir string) (*Driver, error) {
	firecracker, version, err := identify(ctx, cmp.Or(firecrackerPath, "firecracker"))
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, install)
	}
	jailer, jailerVersion, err := identify(ctx, cmp.Or(jailerPath, "jailer"))
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w; %s", err, install)
	case jailerVersion != version:
		return nil, fmt.Errorf("firecracker is %s, but jailer is %s; take both from one release", version, jailerVersion)
	case os.Geteuid() != 0:
		return nil, errors.New("the jailer needs root; run Rung as root, or install QEMU")
	}
	return &Driver{firecracker: firecracker, jailer: jailer, version: version, files: stage{dir: dir}}, nil
}

var versionPattern = regexp.MustCompile(`^(?:Firecracker|Jailer) v((\d+)\.(\d+)\.(\d+)\S*)`)

// identify returns a program's real path, after which the jailer names its folders, and its version.
func identify(ctx context.Context, name string) (path, version string, err error) {
	if path, err = exec.LookPath(name); err != nil {
		return "", "", fmt.Errorf("no program %s was found", name)
	}
	if path, err = filepath.Abs(path); err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return "", "", err
	}
	said, err := exec.CommandContext(ctx, path, "--version").Output()
	if err == nil {
		version, err = parseVersion(string(said))
	}
	if err != nil {
		return "", "", fmt.Errorf("%s: %w", path, err)
	}
	return path, version, nil
}

func parseVersion(said string) (string, error) {
	match := versionPattern.FindStringSubmatch(said)
	if match == nil {
		return "", fmt.Errorf("the version %.100q isn't Firecracker's", said)
	}
	numbers := make([]int, len(oldest))
	for i := range numbers {
		numbers[i], _ = strconv.Atoi(match[2+i])
	}
	if slices.Compare(numbers, oldest) < 0 {
		return "", fmt.Errorf("version %s is too old", match[1])
	}
	return match[1], nil
}

// Name implements vmm.VMM.
func (d *Driver) Name() string { return "Firecracker " + d.version }

// Key implements vmm.VMM.
func (d *Driver) Key() string { return fmt.Sprint(d.Name(), kernelArgs, vmm.HostKey()) }

// Footprint implements vmm.VMM. The guest's pages count once, and once more
// in the page cache of the snapshot that they come from or go to.
func (d *Driver) Footprint(memoryMB int64) int64 { return 2*memoryMB + 128 }
