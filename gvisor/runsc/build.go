package runsc

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/internal/child"
)

// The pinned gVisor. It needs a newer Go than Rung does, so it stays out of go.mod.
const (
	module    = "gvisor.dev/gvisor"
	version   = "v0.0.0-20261203234649-79e94b173005"
	moduleSum = "h1:UB7BjhvxLhMJ5tJnSIZvt4OlcQriSEV1LICkQB7H2yE="
	toolchain = "go1.27.3"
)

// Module is the pinned gVisor, as path@version.
const Module = module + "@" + version

// helpers are the C programs that runsc looks for beside the sentry. The
// optional runsc-fd-parking is left out: it only speeds up the release of
// network and KVM descriptors, and would outlive its sandbox as an orphan.
var helpers = map[string]string{
	"gvisor-sentry-prewarmer": "runsc/prewarmer/prewarmer.c",
	"gvisor-proc-umounter":    "runsc/procumounter/procumounter.c",
}

func entry(cacheDir, arch string) string {
	return filepath.Join(cacheDir, "runsc", cachedir.Key(version, toolchain, arch))
}

func pinned(dir string) *Binary {
	return &Binary{Path: filepath.Join(dir, "runsc"), Version: version, Key: filepath.Base(dir), sidecars: filepath.Join(dir, sidecarFolder)}
}

// Built returns the pinned runsc, if it came with this program or the cache holds it whole.
func Built(cacheDir string) (*Binary, error) {
	dir, err := cachedir.Find(entry(cacheDir, runtime.GOARCH))
	if err != nil {
		return nil, err
	}
	return pinned(dir), nil
}

// CanBuild says what is missing for Build to compile runsc.
func CanBuild() error { return canBuild(runtime.GOARCH) }

// cCompiler is gcc, or Debian's name for the one that compiles for another architecture.
func cCompiler(arch string) string {
	if arch == runtime.GOARCH {
		return "gcc"
	}
	return map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[arch] + "-linux-gnu-gcc"
}

func canBuild(arch string) error {
	for _, tool := range []string{"go", cCompiler(arch)} {
		if _, err := exec.LookPath(tool); err != nil {
			return fmt.Errorf("building runsc takes %s, which isn't on PATH; install it, or set RUNG_RUNSC to a runsc of your own", tool)
		}
	}
	return nil
}

// Build returns the pinned runsc, compiling it into the cache if it isn't there.
func Build(ctx context.Context, cacheDir string, progress func(string)) (*Binary, error) {
	dir, err := BuildFor(ctx, cacheDir, runtime.GOARCH, progress)
	if err != nil {
		return nil, err
	}
	return pinned(dir), nil
}

// BuildFor is Build for any architecture. It returns the entry's folder.
func BuildFor(ctx context.Context, cacheDir, arch string, progress func(string)) (string, error) {
	dir, err := cachedir.Obtain(ctx, entry(cacheDir, arch), func(tmp string) error {
		if err := canBuild(arch); err != nil {
			return err
		}
		progress("downloading gVisor's source")
		source, err := download(ctx, tmp)
		if err != nil {
			return err
		}
		progress("compiling runsc, which takes a few minutes")
		return compile(ctx, source, arch, tmp)
	})
	if err != nil {
		return "", fmt.Errorf("building runsc: %w", err)
	}
	return dir, nil
}

func goCommand(ctx context.Context, dir, arch string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "GOTOOLCHAIN="+toolchain, "CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=-buildvcs=false",
		"GOOS=linux", "GOARCH="+arch)
	return cmd
}

// download puts the module in Go's own cache, and returns its folder there.
func download(ctx context.Context, dir string) (string, error) {
	var out bytes.Buffer
	cmd := goCommand(ctx, dir, runtime.GOARCH, "mod", "download", "-json", Module)
	cmd.Stdout = &out
	failed := child.Run(cmd)
	var got struct{ Dir, Sum, Error string }
	switch err := json.Unmarshal(out.Bytes(), &got); {
	case got.Error != "":
		return "", errors.New(got.Error)
	case failed != nil:
		return "", failed
	case err != nil:
		return "", fmt.Errorf("reading the answer of go mod download: %w", err)
	case got.Sum != moduleSum:
		return "", fmt.Errorf("%s@%s has the checksum %s, not %s; check GOPROXY", module, version, got.Sum, moduleSum)
	}
	return got.Dir, nil
}

func compile(ctx context.Context, source, arch, out string) error {
	sidecars := filepath.Join(out, sidecarFolder)
	if err := os.Mkdir(sidecars, 0o755); err != nil {
		return err
	}
	for name, file := range helpers {
		err := child.Run(exec.CommandContext(ctx, cCompiler(arch), "-Os", "-ffreestanding", "-fno-stack-protector",
			"-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-static", "-nostdlib", "-nostartfiles",
			"-o", filepath.Join(sidecars, name), filepath.Join(source, file)))
		if err != nil {
			return err
		}
	}
	err := child.Run(goCommand(ctx, source, arch, "build", "-trimpath", "-ldflags=-s -w", "-o", out+"/", "./runsc", "./runsc/cmd/sentry"))
	if err != nil {
		return err
	}
	sentry := filepath.Join(sidecars, "gvisor_sentry")
	// They run as nobody, whatever the umask.
	errs := []error{os.Rename(filepath.Join(out, "sentry"), sentry), os.Chmod(sentry, 0o755), os.Chmod(sidecars, 0o755)}
	for name := range helpers {
		errs = append(errs, os.Chmod(filepath.Join(sidecars, name), 0o755))
	}
	return errors.Join(errs...)
}
