package dispatch

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tenants"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/warmpool"
)

// crowdRung has a real queue, and runs side by side. A program's stdin
// is how long it lasts. It computes unless its code is "nap", and on Wasm "need" needs Linux.
type crowdRung struct {
	name  api.Tier
	slots int
	queue *warmpool.Queue

	mu               sync.Mutex
	busy, peak, runs int
	files            map[*byte]bool
}

func newCrowdRung(name api.Tier, slots int) *crowdRung {
	return &crowdRung{name: name, slots: slots, queue: warmpool.NewQueue(name, slots, 1), files: map[*byte]bool{}}
}

type crowdBox struct {
	*crowdRung
	spec tiers.Spec
}

func (c *crowdRung) Name() api.Tier { return c.name }
func (c *crowdRung) Close() error   { return nil }

func (c *crowdRung) Status() tiers.Status {
	busy, queued := c.queue.Load()
	return tiers.Status{TierStatus: api.TierStatus{Available: true, Slots: c.slots, Busy: busy, Queued: queued}}
}

func (c *crowdRung) Acquire(ctx context.Context, spec tiers.Spec) (tiers.Sandbox, error) {
	if err := c.queue.Enter(ctx, spec.Tenant, spec.Limits.QueueTimeout()); err != nil {
		return nil, err
	}
	return crowdBox{c, spec}, nil
}

func (c *crowdRung) count(n int, program *tiers.Program) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.busy, c.runs = c.busy+n, c.runs+max(n, 0)
	c.peak = max(c.peak, c.busy)
	for _, file := range program.Files {
		c.files[&file.Data[0]] = true
	}
}

func (b crowdBox) Info() tiers.Info { return tiers.Info{} }
func (b crowdBox) Release()         { b.queue.Leave(b.spec.Tenant) }

func (b crowdBox) Exec(ctx context.Context, program *tiers.Program, _ tiers.Sink) (*tiers.Outcome, error) {
	b.count(1, program)
	defer b.count(-1, program)
	if string(program.Code) == "need" && b.name == api.Wasm {
		return nil, &tiers.NeedError{Need: "Linux"}
	}
	work, _ := time.ParseDuration(string(program.Stdin))
	if string(program.Code) == "slower" && b.name == api.Wasm {
		work *= 10
	}
	outcome := &tiers.Outcome{Status: api.StatusOK, CPU: work}
	if timeout := b.spec.Limits.Timeout(); !pause(ctx, min(work, timeout)) {
		outcome.Kill(api.StatusCancelled)
	} else if work > timeout {
		outcome.Kill(api.StatusTimeout)
	}
	if string(program.Code) == "nap" {
		outcome.CPU = time.Millisecond
	}
	return outcome, nil
}

// crowd is a node of two cores, on synctest's clock.
type crowd struct {
	*Dispatcher
	t            *testing.T
	wasm, gvisor *crowdRung
}

func withCrowd(t *testing.T, name string, test func(c *crowd)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			c := &crowd{t: t, wasm: newCrowdRung(api.Wasm, 8), gvisor: newCrowdRung(api.GVisor, 8)}
			c.Dispatcher = New(Options{Tiers: []tiers.Tier{c.wasm, c.gvisor}})
			c.ladder.offer.Cores = 2
			test(c)
			if b := &c.batches; len(b.tenants)+len(b.wasm.nodes)+len(b.wasm.waiting)+len(b.gvisor.nodes)+len(b.gvisor.waiting) > 0 {
				t.Errorf("something is still held: %v, %v, %v", b.tenants, b.wasm.nodes, b.gvisor.nodes)
			}
		})
	})
}

func callerOf(tenant string) *tenants.Caller {
	return &tenants.Caller{Tenant: api.Tenant{Name: tenant, Tenancy: api.TenancySingle, Wasm: true}}
}

// many makes n runs of "LANGUAGE CODE DURATION".
func many(n int, what string) (runs []api.BatchRun) {
	words := strings.Fields(what)
	for range n {
		runs = append(runs, api.BatchRun{Language: words[0], Code: &words[1], Stdin: &words[2]})
	}
	return runs
}

func (c *crowd) start(ctx context.Context, tenant string, body api.BatchRequest, report func(int, *api.RunReply, error)) {
	b, err := c.NewBatch(ctx, BatchRequest{Caller: callerOf(tenant), Body: &body})
	if err != nil {
		c.t.Error(err)
		return
	}
	b.Run(ctx, context.Background(), report)
}

// finish wants every run to end well, and says how long each was in coming.
func (c *crowd) finish(tenant string, body api.BatchRequest) []time.Duration {
	began, took := time.Now(), map[int]time.Duration{}
	c.start(c.t.Context(), tenant, body, func(index int, reply *api.RunReply, err error) {
		if _, twice := took[index]; twice || err != nil || reply.Status != api.StatusOK {
			c.t.Errorf("run %d gave %+v, %v", index, reply, err)
		}
		took[index] = time.Since(began)
	})
	list := make([]time.Duration, len(body.Runs))
	for index, d := range took {
		list[index] = d
	}
	c.is(len(took), len(list))
	return list
}

func (c *crowd) is(got, want any) {
	c.t.Helper()
	if got != want {
		c.t.Errorf("got %v, want %v", got, want)
	}
}

func TestABatchKeepsToTheCores(t *testing.T) {
	withCrowd(t, "together with its tenant's others, which take turns", func(c *crowd) {
		var batches sync.WaitGroup
		batches.Go(func() { c.finish("acme", api.BatchRequest{Runs: many(200, "python spin 100ms")}) })
		synctest.Wait()
		c.is(c.finish("acme", api.BatchRequest{Runs: many(1, "python spin 100ms")})[0], 200*time.Millisecond)
		synctest.Wait() // Until both lanes are in use again.
		reply, err := c.Run(c.t.Context(), Request{Caller: callerOf("acme"), Body: &api.RunRequest{Code: "1"}})
		c.is(err == nil && reply.Usage.QueueMS == 0, true)
		batches.Wait()
		c.is(c.wasm.peak, 3) // With the single run.
	})
	withCrowd(t, "unless its runs sleep, and then it leaves slots free", func(c *crowd) {
		c.finish("acme", api.BatchRequest{Runs: many(100, "python nap 100ms")})
		c.is(c.wasm.peak, 6)
	})
	withCrowd(t, "or to its own concurrency", func(c *crowd) {
		c.finish("acme", api.BatchRequest{Runs: many(10, "python nap 100ms"), Concurrency: 1})
		c.is(c.wasm.peak, 1)
	})
	withCrowd(t, "but another tenant needn't wait for its long runs", func(c *crowd) {
		var long sync.WaitGroup
		long.Go(func() { c.finish("acme", api.BatchRequest{Runs: many(9, "bash spin 20s")}) })
		synctest.Wait()
		c.is(c.finish("other", api.BatchRequest{Runs: many(3, "bash spin 1s")})[2], 3*time.Second)
		long.Wait()
	})
}

func TestABatchWaits(t *testing.T) {
	withCrowd(t, "for one rung without holding up another", func(c *crowd) {
		runs := append(append(many(2*maxUnderWay, "bash spin 20s"), many(50, "python need 20s")...), many(2, "python spin 1ms")...)
		c.is(c.finish("acme", api.BatchRequest{Runs: runs})[len(runs)-1], time.Millisecond)
		c.is(c.gvisor.peak, 2)
	})
	withCrowd(t, "to sort its runs, if each would have a large base read again", func(c *crowd) {
		runs := append(many(100, "bash spin 20s"), many(1, "python spin 0s")...)
		base := api.RunRequest{Code: strings.Repeat("#", maxCodeBytes-1)}
		// The last is sorted once 32 are in line and one at its front, when the 67th begins.
		c.is(c.finish("acme", api.BatchRequest{Base: base, Runs: runs})[100], 33*20*time.Second)
	})
	withCrowd(t, "for a full rung, whatever its queue timeout", func(c *crowd) {
		for range 8 {
			c.is(c.wasm.queue.Enter(c.t.Context(), "others", 0), nil)
		}
		time.AfterFunc(5*time.Minute, func() { c.wasm.queue.Leave("others") })
		base := api.RunRequest{Limits: api.Limits{QueueTimeoutMS: 1}}
		c.is(c.finish("acme", api.BatchRequest{Base: base, Runs: many(9, "python spin 0s")})[0] >= 5*time.Minute, true)
	})
	withCrowd(t, "for a higher rung, rather than time out on Wasm", func(c *crowd) {
		base := api.RunRequest{Limits: api.Limits{TimeoutMS: 25_000}}
		c.finish("acme", api.BatchRequest{Base: base, Runs: append(many(8, "bash spin 24s"), many(20, "python slower 20s")...)})
		c.is(c.gvisor.runs, 28)
	})
	withCrowd(t, "for its reader, and reports every run when it is cancelled", func(c *crowd) {
		ctx, cancel := context.WithCancel(c.t.Context())
		reported := map[int]bool{}
		c.start(ctx, "acme", api.BatchRequest{Runs: many(1000, "python spin 1ms")}, func(index int, _ *api.RunReply, _ error) {
			if reported[index] = true; len(reported) == 1 {
				time.Sleep(time.Hour)
				cancel()
			}
		})
		c.is(len(reported), 1000)
		c.is(c.wasm.runs < 10, true)
	})
}

func TestABatchsWaitingRunsAreHeldToAChangeOfPolicy(t *testing.T) {
	withCrowd(t, "that closes the rung that they climbed to", func(c *crowd) {
		caller, outcomes := callerOf("acme"), map[api.Code]int{}
		b, err := c.NewBatch(c.t.Context(), BatchRequest{Caller: caller, Body: &api.BatchRequest{Runs: many(10, "python need 20s")}})
		c.is(err, nil)
		var batch sync.WaitGroup
		batch.Go(func() {
			b.Run(c.t.Context(), context.Background(), func(_ int, _ *api.RunReply, err error) { outcomes[api.CodeOf(err)]++ })
		})
		synctest.Wait()
		caller.Tenant.Tenancy = api.TenancyMulti
		batch.Wait()
		c.is([3]int{c.gvisor.runs, outcomes[""], outcomes[api.CodeTierNotAllowed]}, [3]int{2, 2, 8})
	})
}

func TestABatchSharesItsBase(t *testing.T) {
	withCrowd(t, "files", func(c *crowd) {
		runs := many(10, "python spin 0s")
		runs[0].Files = []api.InputFile{{Path: "own", Content: "1"}}
		c.finish("acme", api.BatchRequest{Base: api.RunRequest{Files: []api.InputFile{{Path: "shared", Content: "data"}}}, Runs: runs})
		c.is(len(c.wasm.files), 2)
	})
}

func TestABatchSpreadsOverACluster(t *testing.T) {
	t.Parallel()
	peer, gateway := newMember(t, "peer"), newMember(t, "gateway")
	peer.options.Tiers = []tiers.Tier{newCrowdRung(api.Wasm, 8), newCrowdRung(api.GVisor, 8)}
	gateway.options.Tiers = []tiers.Tier{newCrowdRung(api.Wasm, 1)}
	join(t, peer, gateway)

	// The first shows that these runs are worth handing over, and the second keeps the gateway's one lane.
	runs := slices.Concat(many(1, "python spin 5ms"), many(1, "python spin 1h"), many(1, "python spin 0s"), many(1, "bash spin 0s"))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	c, nodes := &crowd{Dispatcher: gateway.Dispatcher, t: t}, map[int]string{}
	base := api.RunRequest{Limits: api.Limits{TimeoutMS: api.DefaultCeilings().TimeoutMS}}
	c.start(ctx, "acme", api.BatchRequest{Base: base, Runs: runs}, func(index int, reply *api.RunReply, err error) {
		if nodes[index] = fmt.Sprint(err); err == nil {
			nodes[index] = reply.Route.Node
		}
		if len(nodes) == 3 {
			cancel()
		}
	})
	c.is([3]string{nodes[0], nodes[2], nodes[3]}, [3]string{"gateway", "peer", "peer"})
}
