package deploy

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rung/rung/internal/certtest"
	"github.com/rung/rung/internal/child"
)

// apiServer is a real kube-apiserver and etcd on loopback. With no controllers and no kubelet, nothing that it stores runs.
type apiServer struct {
	kubectl string
	env     []string
	flags   []string
}

func startAPIServer(t *testing.T, tools string) *apiServer {
	dir, authority, token := t.TempDir(), certtest.New(), rand.Text()
	file := func(name, content string) string {
		must(0, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		return filepath.Join(dir, name)
	}
	pair := authority.Issue("127.0.0.1")
	cert, key := file("cert", pair.Cert), file("key", pair.Key)
	store, peers, port := "http://127.0.0.1:"+reservePort(t), "http://127.0.0.1:"+reservePort(t), reservePort(t)

	etcd := &daemon{t: t, args: []string{filepath.Join(tools, "etcd"), "--data-dir", filepath.Join(dir, "etcd"), "--unsafe-no-fsync",
		"--listen-client-urls", store, "--advertise-client-urls", store,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "default=" + peers}}
	server := &daemon{t: t, args: []string{filepath.Join(tools, "kube-apiserver"), "--etcd-servers", store,
		"--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1", "--secure-port", port, "--endpoint-reconciler-type", "none",
		"--cert-dir", dir, "--tls-cert-file", cert, "--tls-private-key-file", key,
		"--token-auth-file", file("tokens", token+",test,test,system:masters\n"), "--service-cluster-ip-range", "10.0.0.0/24",
		"--service-account-issuer", "test", "--service-account-key-file", cert, "--service-account-signing-key-file", key,
		"--allow-privileged", "--enable-priority-and-fairness=false", "--request-timeout", "5m",
		// Only a controller makes the account that this would ask for.
		"--disable-admission-plugins", "ServiceAccount"}}
	a := &apiServer{kubectl: filepath.Join(tools, "kubectl"), env: bare(t), flags: []string{
		"--kubeconfig", file("kubeconfig", ""), "--server", "https://127.0.0.1:" + port, "--token", token,
		"--certificate-authority", file("ca", authority.Cert),
	}}
	eventually(t, func() error {
		etcd.keepUp()
		server.keepUp()
		if _, err := run(a.env, "", "curl", "-fsS", "--max-time", "60", "--cacert", filepath.Join(dir, "ca"),
			"-H", "Authorization: Bearer "+token, "https://127.0.0.1:"+port+"/readyz"); err != nil {
			return fmt.Errorf("%w\netcd: %s\nkube-apiserver: %s", err, etcd.log.String(), server.log.String())
		}
		return nil
	})
	return a
}

// apply validates strictly, and takes a warning for an error.
func (a *apiServer) apply(manifest string, flags ...string) (string, error) {
	return a.call(manifest, append([]string{"apply", "--server-side", "--validate=strict", "--warnings-as-errors", "-o", "json", "-f", "-"}, flags...)...)
}

func (a *apiServer) call(stdin string, args ...string) (string, error) {
	return run(a.env, stdin, a.kubectl, append(args, a.flags...)...)
}

// refuses waits out any other error, as a busy host may cause.
func (a *apiServer) refuses(t *testing.T, manifest, why string) {
	t.Helper()
	eventually(t, func() error {
		_, err := a.apply(manifest, "--dry-run=server")
		if err == nil {
			t.Fatalf("it was accepted, and not refused for %q", why)
		} else if strings.Contains(err.Error(), why) {
			return nil
		}
		return err
	})
}

// daemon is a program that may give up while a busy host keeps it waiting at its start.
type daemon struct {
	t     *testing.T
	args  []string
	log   child.Tail
	ended chan struct{}
}

func (d *daemon) keepUp() {
	if d.ended != nil {
		select {
		case <-d.ended:
		default:
			return
		}
	}
	cmd, ended := exec.Command(d.args[0], d.args[1:]...), make(chan struct{})
	cmd.Env, cmd.Stdout, cmd.Stderr = append(bare(d.t), "GOGC=400"), &d.log, &d.log
	must(0, child.Start(cmd))
	d.ended = ended
	go func() {
		_ = cmd.Wait()
		close(ended)
	}()
	d.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-ended
	})
}

// reservePort binds a port and never listens on it, so that only who asks for it by number can have it.
func reservePort(t *testing.T) string {
	fd := must(syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0))
	t.Cleanup(func() { _ = syscall.Close(fd) })
	must(0, syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	must(0, syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	return strconv.Itoa(must(syscall.Getsockname(fd)).(*syscall.SockaddrInet4).Port)
}
