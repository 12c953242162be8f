package soak

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/cgroup"
	"github.com/rung/rung/internal/servertest"
)

// census reads a node's gauges. It gives nil while its pools are changing.
func (s *service) census(n *node) levels {
	l := n.life.Load()
	l.transport.CloseIdleConnections()
	warm := func() (count [3]int64) {
		tiers := s.view(n)[0].Tiers
		for i, tier := range ladder {
			count[i] = int64(tiers[tier].Warm)
		}
		return count
	}
	before, got := warm(), levels{}
	linux := before[1] + before[2]
	got[readyWorkers], got[readySandboxes] = before[0], linux

	// Two whole collections empty the runtime's pools. Scraping makes the garbage that brings them on.
	metrics := s.scrape(l)
	got[heap] = math.MaxInt64
	for after := metrics("go_gc_duration_seconds_count") + 3; metrics("go_gc_duration_seconds_count") < after; {
		metrics = s.scrape(l)
		got[heap] = min(got[heap], metrics("go_memstats_heap_alloc_bytes")>>10)
	}
	got[goroutines] = metrics("go_goroutines")
	server := must(procfs.NewProc(l.Process.Pid))
	got[resident], got[descriptors] = int64(must(server.NewStatus()).RssAnon>>10), s.descriptors(server)
	got[mounts] = int64(strings.Count(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/mountinfo", server.PID)))), n.dir))

	children := n.children()
	got[processes], got[workerMemory] = int64(len(children))-before[0]-linux, 0
	for _, child := range children {
		if tier, _ := child.sandbox(); tier == api.Wasm {
			got[workerMemory] = max(got[workerMemory], anonymousKiB(child.PID))
		}
	}
	sites, below := n.countCgroups()
	got[cgroups] = sites + below
	if sites > 0 {
		got[cgroups] -= linux
	}
	got[files], got[disk] = n.countFiles()
	if got[files] -= linux; warm() != before {
		return nil
	}
	return got
}

func anonymousKiB(pid int) int64 {
	if p, err := procfs.NewProc(pid); err == nil {
		status, _ := p.NewStatus()
		return int64(status.RssAnon >> 10)
	}
	return 0
}

// scrape returns a way to look up the node's metrics that have no labels.
func (s *service) scrape(l *life) func(name string) int64 {
	request := must(http.NewRequestWithContext(s.t.Context(), http.MethodGet, l.URL+"/metrics", nil))
	request.Header.Set("X-API-Key", servertest.AdminKey)
	response, err := l.transport.RoundTrip(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	text := string(must(io.ReadAll(response.Body)))
	return func(name string) int64 {
		_, rest, _ := strings.Cut(text, "\n"+name+" ")
		value, _, _ := strings.Cut(rest, "\n")
		return int64(must(strconv.ParseFloat(value, 64)))
	}
}

// descriptors leaves out the connections to Redis, whose pool grows to a bound of its own and shrinks only after half an hour.
func (s *service) descriptors(server procfs.Proc) (count int64) {
	toRedis := map[string]bool{}
	for _, socket := range must(must(procfs.NewDefaultFS()).NetTCP()) { //nolint:staticcheck // Netlink is only faster.
		if fmt.Sprint(socket.RemAddr, ":", socket.RemPort) == s.redis.Addr() {
			toRedis[fmt.Sprintf("socket:[%d]", socket.Inode)] = true
		}
	}
	for _, target := range must(server.FileDescriptorTargets()) {
		if !toRedis[target] {
			count++
		}
	}
	return count
}

// noteCgroups remembers where the present server's are, since their record goes with its folder.
func (n *node) noteCgroups() {
	for _, path := range must(filepath.Glob(filepath.Join(n.dir, "data", "state", "*", "rung-*", "cgroup.json"))) {
		var group cgroup.Group
		if record, err := os.ReadFile(path); err == nil && json.Unmarshal(record, &group) == nil {
			for _, dir := range group.Dirs {
				n.cgroups[dir] = true
			}
		}
	}
}

// countCgroups counts the rungs' cgroups and those below them. One that is in several controllers counts once.
func (n *node) countCgroups() (sites, below int64) {
	tops, rest := map[string]bool{}, map[string]bool{}
	for top := range n.cgroups {
		_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil || !entry.IsDir():
			case path == top:
				tops[entry.Name()] = true
			default:
				rest[strings.TrimPrefix(path, filepath.Dir(top))] = true
			}
			return nil
		})
	}
	return int64(len(tops)), int64(len(rest))
}

var inSandboxFolder = regexp.MustCompile(`/state/\w+/rung-\w+/\d+/`)

// countFiles counts what is in the node's folders, with a sandbox's folder as one, and the room that it all takes.
func (n *node) countFiles() (entries, kib int64) {
	_ = filepath.WalkDir(n.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil
		}
		if !inSandboxFolder.MatchString(path) {
			entries++
		}
		// A folder keeps the room of its most entries.
		if info, err := entry.Info(); err == nil && !entry.IsDir() {
			kib += info.Sys().(*syscall.Stat_t).Blocks / 2
		}
		return nil
	})
	return entries, kib
}

// sharedCensus reads the gauges that are no one node's.
func (s *service) sharedCensus() levels {
	ctx, redis := s.t.Context(), s.redis.Client()
	defer redis.Close()
	got := levels{orphans: int64(len(s.orphans())), redisEntries: 0}
	for _, key := range must(redis.Keys(ctx, "*").Result()) {
		// The audit trail and the usage grow by design, as do the tombstones of what was deleted.
		if redis.TTL(ctx, key).Val() != -1 || strings.HasPrefix(key, "rung:ledger:audit:") || strings.HasPrefix(key, "rung:ledger:usage:") {
			continue
		}
		switch redis.Type(ctx, key).Val() {
		case "hash":
			for _, field := range redis.HKeys(ctx, key).Val() {
				// A key's last use is written some time after it, and counts only once the key has gone.
				lastUse := key == "rung:store:used" && redis.HExists(ctx, "rung:store", "keys:"+field).Val()
				if !lastUse && !strings.HasPrefix(field, "tombstones:") {
					got[redisEntries]++
				}
			}
		case "zset":
			got[redisEntries] += redis.ZCard(ctx, key).Val()
		default:
			got[redisEntries] += 1 + redis.SCard(ctx, key).Val() + redis.LLen(ctx, key).Val() + redis.XLen(ctx, key).Val()
		}
	}
	return got
}
