package agent

import (
	"sync"

	"github.com/rung/rung/api"
)

// kept is what a session's sandbox adds to the agent.
type kept struct {
	mu     sync.Mutex
	limits api.Limits
}

// spawnCommand starts a command in a kept sandbox, under its limits, with env laid over its environment.
func (a *agent) spawnCommand(argv []string, env map[string]string, dir string) (*process, error) {
	a.kept.mu.Lock()
	defer a.kept.mu.Unlock()
	return a.spawn(argv, overlay(a.env, a.outfitted(env)), dir, a.kept.limits.Processes, false)
}
