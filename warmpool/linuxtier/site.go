package linuxtier

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/internal/cgroup"
	"github.com/rung/rung/warmpool/linuxtier/internal/dirlock"
)

const (
	sitePrefix   = "rung-"
	cgroupRecord = "cgroup.json"
)

// site is all that one rung of one server has on the host: a folder and a
// cgroup of the same name. The folder is locked for as long as the server
// lives, so an unlocked one is a dead server's, and nothing else is ever swept.
type site struct {
	Host
	lock     *os.File
	machines atomic.Uint64
}

// openSite sweeps the dead sites in root, and makes a new one.
func openSite(ctx context.Context, root string, backends []Backend, log *slog.Logger) (*site, error) {
	// Without this lock, a new site could be swept before it was claimed.
	unlock, err := cachedir.Lock(ctx, filepath.Join(root, "lock"))
	if err != nil {
		return nil, err
	}
	defer unlock()
	sweep(root, backends, log)

	name := sitePrefix + strings.ToLower(rand.Text()[:10])
	s := &site{Host: Host{Dir: filepath.Join(root, name), Cgroup: cgroup.Find().Child(name)}}
	if err := os.Mkdir(s.Dir, 0o700); err != nil {
		return nil, err
	}
	if s.lock, err = dirlock.Claim(s.Dir); err != nil {
		return nil, err
	}
	record, err := json.Marshal(s.Cgroup)
	if err == nil {
		err = os.WriteFile(filepath.Join(s.Dir, cgroupRecord), record, 0o600)
	}
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	if err := s.Cgroup.Make(); err != nil {
		log.Warn("sandboxes get no cgroups", "error", err)
		s.Cgroup = cgroup.Group{}
	}
	return s, nil
}

func sweep(root string, backends []Backend, log *slog.Logger) {
	entries, _ := os.ReadDir(root)
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), sitePrefix) {
			continue
		}
		dead := &site{Host: Host{Dir: filepath.Join(root, entry.Name())}}
		var err error
		if dead.lock, err = dirlock.Claim(dead.Dir); err != nil {
			continue
		}
		dead.Cgroup = recordedCgroup(dead.Dir)
		for _, b := range backends {
			err = errors.Join(err, b.Sweep(dead.Dir))
		}
		if err != nil {
			// The folder stays, so that the next start tries again.
			err = errors.Join(err, dead.Cgroup.Remove(), dead.lock.Close())
		} else {
			err = dead.close()
		}
		if err != nil {
			log.Warn("what an earlier server left can't all be removed", "error", err)
		} else {
			log.Info("removed what an earlier server left", "dir", dead.Dir)
		}
	}
}

// recordedCgroup trusts a record only as far as it names this site's own groups.
func recordedCgroup(dir string) cgroup.Group {
	var g cgroup.Group
	if record, err := os.ReadFile(filepath.Join(dir, cgroupRecord)); err != nil || json.Unmarshal(record, &g) != nil {
		return cgroup.Group{}
	}
	for c, path := range g.Dirs {
		if filepath.Base(path) != filepath.Base(dir) {
			delete(g.Dirs, c)
		}
	}
	return g
}

// adoptAgent copies the agent, so that a new build can't change it under a running server.
func (s *site) adoptAgent(path string) error {
	program, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("reading the sandboxes' agent: %w; rung-guest belongs beside rung, where 'make build' or 'go install ./cmd/...' puts it", err)
	}
	sum := sha256.Sum256(program)
	s.AgentPath, s.AgentHash = filepath.Join(s.Dir, "rung-guest"), hex.EncodeToString(sum[:])
	if err := os.WriteFile(s.AgentPath, program, 0o755); err != nil {
		return err
	}
	return os.Chmod(s.AgentPath, 0o755)
}

// allot gives a plan its name, folder and cgroup.
func (s *site) allot(plan *Plan) error {
	number := strconv.FormatUint(s.machines.Add(1), 10)
	plan.ID = filepath.Base(s.Dir) + "-" + number
	plan.Dir, plan.Cgroup = filepath.Join(s.Dir, number), s.Cgroup.Child(number)
	if err := os.Mkdir(plan.Dir, 0o700); err != nil {
		return err
	}
	if err := plan.Cgroup.Make(); err != nil {
		return errors.Join(err, vacate(plan.Dir, plan.Cgroup))
	}
	return nil
}

func (s *site) close() error { return errors.Join(vacate(s.Dir, s.Cgroup), s.lock.Close()) }

// vacate removes the cgroup first, as the folder is how a later server would find it.
func vacate(dir string, group cgroup.Group) error {
	if err := group.Remove(); err != nil {
		return err
	}
	return os.RemoveAll(dir)
}
