package soak

import (
	"context"
	"fmt"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
)

// batch runs one program on several inputs. Each run must see only its own, and have its line under its own index.
func (j *job) batch() error {
	size := 2
	if j.tier == api.Wasm {
		size += j.random.IntN(15)
	}
	request := api.BatchRequest{Base: j.python("import builtins\nbuiltins.left = getattr(builtins, 'left', '') + input()\nprint(mark, builtins.left)")}
	request.Base.Limits = j.limits(api.Limits{})
	for i := range size {
		request.Runs = append(request.Runs, api.BatchRun{Stdin: new(fmt.Sprintln(i))})
	}
	j.record.fly(size - 1)
	defer j.record.fly(1 - size)

	var c call
	var outcomes []error
	err := j.send(&c, j.key, func(ctx context.Context, server *client.Client) error {
		return server.Batch(ctx, request, func(line api.BatchLine) error {
			if c.ended = time.Now(); line.Error != nil {
				outcomes = append(outcomes, j.judge(c, line.Error))
			} else {
				outcomes = append(outcomes, j.check(c, want{stdout: fmt.Sprintln(j.marker, line.Index), tiers: c.tiers}, line.RunReply))
			}
			return nil
		}, client.Pin(j.tier))
	})
	// A finding counts before an excuse.
	for _, outcome := range outcomes {
		if outcome != nil && !isFinding(err) {
			err = outcome
		}
	}
	return err
}
