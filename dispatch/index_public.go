package dispatch

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/child"
	"github.com/rung/rung/internal/pkgspec"
)

// clients says how each manager tells its built-in index: the URL, and then any other host that serves its files.
// The host's configuration is left out, as it may hold a login that isn't meant for tenants.
var clients = map[pkgspec.Manager]struct {
	setting string
	argv    []string
}{
	pkgspec.Pip: {"RUNG_PIP_INDEX_URL", []string{
		"python3", "-I", "-c", "from pip._internal.models.index import PyPI; print(PyPI.simple_url, PyPI.file_storage_domain)",
	}},
	pkgspec.NPM: {"RUNG_NPM_REGISTRY", []string{
		"npm", "config", "get", "registry", "--userconfig=/dev/null", "--globalconfig=/dev/null/none", "--logs-max=0", "--no-update-notifier",
	}},
}

// publicIndex asks only when it must, since starting npm takes longer than starting the server.
func publicIndex(manager pkgspec.Manager, more []string) *Index {
	return &Index{public: sync.OnceValues(func() (*Index, error) {
		client := clients[manager]
		if words := askClient(client.argv); len(words) > 0 {
			if x, err := NewIndex(manager, words[0], more); err == nil {
				// The operator didn't name these hosts, so they must be public.
				x.policy.AllowPrivate = slices.DeleteFunc(x.policy.AllowPrivate, func(entry string) bool { return !slices.Contains(more, entry) })
				x.policy.Allow = append(x.policy.Allow, words[1:]...)
				return x, nil
			}
		}
		return nil, api.Errorf(api.CodeInstallFailed,
			"packages: no index is set, and the server's host has no %s to name the public one; have the operator set %s", manager, client.setting)
	})}
}

// askClient gives nothing if the command fails.
func askClient(argv []string) []string {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	var out strings.Builder
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout = "/", []string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME")}, &out
	if child.Run(cmd) != nil {
		return nil
	}
	return strings.Fields(out.String())
}

// resolve gives the index with its URL.
func (x *Index) resolve() (*Index, error) {
	if x.public != nil {
		return x.public()
	}
	return x, nil
}

// name tells one index from another, with no lookup.
func (x *Index) name() string {
	if x.public != nil {
		return "public"
	}
	return x.url.String()
}
