package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gvisor/runsc"
	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/internal/child"
	"github.com/rung/rung/internal/servertest"
	"github.com/rung/rung/tiers/tiertest"
	"github.com/rung/rung/wasm"
)

const nobody = 65534

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestARelease(t *testing.T) {
	r := release{checkout: "../..", out: t.TempDir(), version: "1.2.3-rc.1", maintainer: "T <t@example.invalid>", quick: true, progress: func(string) {}}
	if err := r.complete(); err != nil {
		tiertest.Missing(t, err)
	}
	if _, err := runsc.Built(r.cacheDir); err != nil || wasm.Installed(wasm.Options{CacheDir: r.cacheDir}) != wasm.Tuned {
		tiertest.Missing(t, errors.New("a release needs runsc and the tuned Python; run `rung setup`"))
	}
	if os.Geteuid() != 0 {
		tiertest.Missing(t, errors.New("only root can install a package, and become another user"))
	}
	must(t, r.build(t.Context()))
	if said := servertest.Command(t, r.out, nil, "sha256sum", "--check", "SHA256SUMS"); strings.Count(said, ": OK") != 2 {
		t.Errorf("sha256sum said %s", said)
	}
	t.Run("the tarball runs Python with nothing else", func(t *testing.T) {
		runsAlone(t, unpack(t, r.out, "rung_1.2.3-rc.1_linux_"+r.arch))
	})
	t.Run("the package keeps the operator's files", func(t *testing.T) {
		keepsFiles(t, filepath.Join(r.out, "rung_1.2.3~rc.1_"+r.arch+".deb"))
	})
}

// unpack returns the tarball's top folder, in a place that any user can reach.
func unpack(t *testing.T, out, top string) string {
	dir, err := os.MkdirTemp("", "rung-release-")
	must(t, err, os.Chmod(dir, 0o755))
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	servertest.Command(t, dir, nil, "tar", "-xzf", filepath.Join(out, top+".tar.gz"))
	prefix := filepath.Join(dir, top)
	for pattern, count := range map[string]int{"lib/rung/wasm/*": 3, "lib/rung/runsc/*": 1} {
		entries, _ := filepath.Glob(filepath.Join(prefix, pattern))
		if len(entries) != count {
			t.Errorf("%s is %v", pattern, entries)
		}
		for _, entry := range entries {
			must(t, cachedir.Verify(entry))
		}
	}
	for pattern, words := range map[string]string{
		"go/LICENSE": "The Go Authors", "go/gvisor.dev/gvisor@*/LICENSE": "Apache License",
		"go/github.com/tetratelabs/wazero@*/LICENSE": "Apache License", "go/github.com/vishvananda/netlink@*/LICENSE": "Apache License",
		"engines/python/LICENSE": "Apache License", "engines/python-tuned/python3*": "Python Software Foundation",
		"engines/javascript/LICENSE.quickjs-ng": "Fabrice Bellard",
	} {
		servertest.Command(t, filepath.Join(prefix, docs, "licences"), nil, "sh", "-c", `grep -l "$0" `+pattern, words)
	}
	return prefix
}

// goOffline gives this goroutine, and the processes that it starts itself, a network with only loopback.
func goOffline(t *testing.T) {
	runtime.LockOSThread() // For good: the thread ends with the test.
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		tiertest.Missing(t, os.NewSyscallError("unshare", err))
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	must(t, err)
	loopback, err := unix.NewIfreq("lo")
	must(t, err)
	loopback.SetUint16(unix.IFF_UP)
	must(t, unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback), unix.Close(socket))
}

func runsAlone(t *testing.T, prefix string) {
	home := filepath.Join(filepath.Dir(prefix), "home")
	must(t, os.Mkdir(home, 0o700), os.Chown(home, nobody, nobody))
	goOffline(t)
	ctx, cancel := context.WithTimeout(t.Context(), 4*tiertest.Patience)
	defer cancel()
	var log child.Tail
	rung := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, filepath.Join(prefix, "bin", "rung"), args...)
		cmd.Dir, cmd.Stderr = home, &log
		cmd.Env = []string{"HOME=" + home, "PATH=" + home, "RUNG_WASM_BUDGET=" + tiertest.Patience.String()}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}, Pdeathsig: syscall.SIGKILL}
		return cmd
	}
	if said, err := rung("version").Output(); err != nil || !strings.HasPrefix(string(said), "rung v1.2.3-rc.1 ") {
		t.Errorf("the version is %q, %v", said, err)
	}
	server, ended := rung("serve"), make(chan error, 1)
	must(t, server.Start())
	go func() { ended <- server.Wait() }()
	for {
		if _, err := os.Stat(filepath.Join(home, ".local/share/rung/url")); err == nil {
			break
		}
		select {
		case err := <-ended:
			t.Fatalf("the server ended: %v\n%s", err, log.String())
		case <-time.After(50 * time.Millisecond):
		}
	}
	for language, code := range map[string]string{
		"python": "import zlib; print(len(zlib.decompress(zlib.compress(bytes(42)))))", "javascript": "console.log(6 * 7)",
	} {
		run := rung("run", "-", "--json", "--timeout", "10m", "--queue-timeout", "5m", "--language", language)
		run.Stdin = strings.NewReader(code)
		said, err := run.Output()
		var reply api.RunReply
		if err := errors.Join(err, json.Unmarshal(said, &reply)); err != nil || reply.Stdout != "42\n" || reply.Tier != api.Wasm {
			t.Errorf("%s gave %s, %v\n%s", language, said, err, log.String())
		}
		if language == "python" && !strings.HasPrefix(reply.Route.Runtime, "CPython 3.13.") {
			t.Errorf("%s ran it, not the tuned engine", reply.Route.Runtime)
		}
	}
	must(t, server.Process.Signal(syscall.SIGTERM), <-ended)
}

func keepsFiles(t *testing.T, deb string) {
	root := t.TempDir()
	dpkg := func(args ...string) string {
		return servertest.Command(t, root, []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}, "dpkg", append([]string{
			"--root=" + root, "--log=" + os.DevNull, "--force-script-chrootless", "--force-depends", "--force-unsafe-io",
		}, args...)...)
	}
	const settings, data, enabled = "etc/rung/rung.env", "var/lib/rung/data/rung.db", "etc/systemd/system/multi-user.target.wants/rung.service"
	want := func(when string, present map[string]bool) {
		t.Helper()
		for name, there := range present {
			if _, err := os.Lstat(filepath.Join(root, name)); (err == nil) != there {
				t.Errorf("after %s, %s: %v", when, name, err)
			}
		}
	}
	must(t, os.MkdirAll(filepath.Join(root, "var/lib/dpkg"), 0o755))
	dpkg("--install", deb)
	want("installing", map[string]bool{"usr/bin/rung": true, "usr/bin/rung-guest": true, "usr/lib/systemd/system/rung.service": true, enabled: true})
	if info, err := os.Stat(filepath.Join(root, settings)); err != nil || info.Mode() != 0o600 {
		t.Errorf("the settings aren't root's alone: %v, %v", info, err)
	}

	must(t, write(filepath.Join(root, settings), []byte("mine")), write(filepath.Join(root, data), nil), os.Remove(filepath.Join(root, enabled)))
	dpkg("--install", deb)
	want("upgrading a disabled service", map[string]bool{data: true, enabled: false})
	if text, err := os.ReadFile(filepath.Join(root, settings)); string(text) != "mine" {
		t.Errorf("the settings became %.40q, %v", text, err)
	}

	dpkg("--purge", "rung")
	want("purging", map[string]bool{data: true, settings: false, "usr/lib/rung": false})
}

func TestBadFlagsFailBeforeAnyBuild(t *testing.T) {
	for cure, r := range map[string]release{"linux or darwin": {os: "windows"}, "amd64 or arm64": {arch: "386"}, "1.2.3": {version: "1.2 -X a=b"}} {
		if err := r.build(t.Context()); err == nil || !strings.Contains(err.Error(), cure) {
			t.Errorf("%+v gave %v", r, err)
		}
	}
}

func TestAModuleWithNoLicenceStopsTheRelease(t *testing.T) {
	from := t.TempDir()
	must(t, write(filepath.Join(from, "license.go"), nil), write(filepath.Join(from, "testdata", "LICENSE"), nil))
	if err := copyNotices(from, t.TempDir()); err == nil {
		t.Error("it was shipped")
	}
}
