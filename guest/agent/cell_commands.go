package agent

import (
	"bytes"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/protocol"
	"github.com/rung/rung/tiers"
)

// runCommands runs one of the image's own languages, which keeps nothing but its files.
func (c *cell) runCommands(s *seat, commands protocol.Commands) error {
	err := c.workspace.put(protocol.File{Path: commands.File, Size: int64(len(c.code))}, bytes.NewReader(c.code))
	if err == nil && len(commands.Compile) > 0 {
		err = c.runCommand(s, commands.Compile, nil)
		// What the compiler made isn't the program's doing.
		c.workspace.forgetCell()
	}
	if err == nil && c.exit.Code == 0 && c.exit.Killed == "" {
		err = c.runCommand(s, slices.Concat(commands.Run, c.request.Args), c.stdin)
	}
	return err
}

func (c *cell) runCommand(s *seat, argv []string, stdin []byte) error {
	p, err := c.spawnCommand(argv, c.request.Env, tiers.Workspace)
	if err != nil {
		return err
	}
	it := follow(&runner{process: p})
	// In the seat, drop and relieve can find it.
	sit := func(holder *interpreter) {
		c.kept.mu.Lock()
		defer c.kept.mu.Unlock()
		s.holder = holder
	}
	sit(it)
	defer sit(nil)
	defer c.watch(it)()
	go func() {
		_, _ = p.stdin.Write(stdin) // A program needn't read it.
		p.stdin.Close()
	}()
	select {
	case <-it.dead:
	case <-c.timeout:
		c.exit.Killed = api.StatusTimeout
	case <-c.cancel:
		c.exit.Killed = api.StatusCancelled
	}
	if c.exit.Killed != "" {
		_ = unix.Kill(-p.pid, unix.SIGKILL)
		<-it.dead
	}
	c.died(it)
	return nil
}
