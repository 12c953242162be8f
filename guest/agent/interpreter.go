package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/bash"
	"github.com/rung/rung/guest/protocol"
)

// interpreter is a runner that takes one cell after another, or a command that is a cell's whole work.
type interpreter struct {
	*runner
	feed *feed
	// folder is where the agent leaves what a cell needs.
	folder string
	// open is closed once it can take cells and interrupts, dead once it has ended, and gone once its last words have been read too.
	open, dead, gone chan struct{}
	end              ending
	// starved counts those of its processes that relieve has killed.
	starved atomic.Int64

	// The rest belongs to the cell whose turn it is.
	cells int
	// env is what it has been told to lay over the agent's own.
	env map[string]string
	// elders are the processes that were there before the cell.
	elders map[int]bool
}

func follow(r *runner) *interpreter {
	it := &interpreter{runner: r, feed: newFeed(r.process), open: make(chan struct{}), dead: make(chan struct{}), gone: make(chan struct{})}
	go func() {
		it.end = <-r.ended
		close(it.dead)
		r.control.finish()
	}()
	go func() {
		it.listen()
		<-it.dead
		r.control.Close()
		r.stdin.Close()
		close(it.gone)
	}()
	return it
}

// startInterpreterLocked takes over the warm runner if that suits, and otherwise starts one.
func (a *agent) startInterpreterLocked(request protocol.Cell, env map[string]string) (*interpreter, error) {
	if info, err := os.Stat(request.Dir); err != nil || !info.IsDir() {
		return nil, api.Errorf(api.CodeInvalidRequest, "%q isn't a folder in the session: make it first, or start elsewhere", request.Dir)
	}
	a.kept.started++
	folder := fmt.Sprintf("%s/%d", cellsDir, a.kept.started)
	if err := os.Mkdir(folder, 0o755); err != nil {
		return nil, err
	}
	r := a.takeSpare(request.Exec)
	var startedWith map[string]string
	if r == nil {
		want := protocol.RuntimeOf(request.Language)
		if a.spare != nil && a.spare.serves(want) {
			a.killSpare() // No later cell is likely to want it.
		}
		var err error
		if r, err = a.launchFor(want, env, a.kept.limits.Processes); err != nil {
			return nil, errors.Join(err, os.Remove(folder))
		}
		startedWith = env
	}
	it := follow(r)
	it.folder, it.env, it.elders = folder, startedWith, map[int]bool{}
	go func() {
		<-it.gone
		_ = os.RemoveAll(folder)
	}()
	if r.runtime == protocol.Shell {
		r.hint(bash.Keep(folder, request.Dir))
	} else {
		r.hint(job{Type: "keep", Folder: folder, Dir: request.Dir}.line())
	}
	return it, nil
}

// hint sends a short message, or drops it if the runner has long stopped reading.
func (r *runner) hint(line []byte) {
	_ = r.control.raw.Control(func(fd uintptr) { _, _ = unix.Write(int(fd), line) })
}

// listen reads the runner's messages. Programs can write them too, so nonsense is ignored.
func (it *interpreter) listen() {
	opened := sync.OnceFunc(func() { close(it.open) })
	for {
		line, err := readLine(it.reports)
		var r report
		switch {
		case errors.Is(err, protocol.ErrTooLong):
			it.feed.with(func(c *cell) { c.dropped = true })
		case err != nil:
			return
		case len(line) == 1 || json.Unmarshal(line, &r) != nil:
		case r.Type == "kept":
			opened()
		case r.Type == "result":
			it.feed.with(func(c *cell) {
				it.feed.drainLocked()
				c.send(protocol.KindResult, r.Bundle)
			})
		case r.Type == "done":
			it.feed.with(func(c *cell) {
				if r.Cell == c.number && len(c.done) == 0 {
					c.done <- r
				}
			})
		}
	}
}

func (it *interpreter) isDead() bool {
	select {
	case <-it.dead:
		return true
	default:
		return false
	}
}

// changes gives what turns the last cell's variables into env. The rest stay as programs have set them.
func (it *interpreter) changes(base, env map[string]string) (set map[string]string, unset []string) {
	set, unset = map[string]string{}, []string{}
	for name := range it.env {
		if _, stays := env[name]; stays {
			continue
		} else if value, ok := base[name]; ok {
			set[name] = value
		} else {
			unset = append(unset, name)
		}
	}
	for name, value := range env {
		if before, ok := it.env[name]; !ok || before != value {
			set[name] = value
		}
	}
	return set, unset
}
