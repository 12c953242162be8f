package soak

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/servertest"
)

// targets each have a wave in turn.
var targets = []target{target(api.Wasm), target(api.GVisor), nodeTarget, target(api.MicroVM), redisTarget}

// fault is a wave's aimed kill. strike and mend come among its jobs, heal waits
// until the fault has passed, and inspect follows the last job. Any may be nil.
type fault struct{ strike, mend, heal, inspect func() }

func perform(step func()) {
	if step != nil {
		step()
	}
}

func (s *soak) prepare(t target) fault {
	switch t {
	case redisTarget:
		return s.redisFault()
	case nodeTarget:
		return s.nodeFault()
	}
	return s.rungFault(api.Tier(t))
}

// victim is a program that has begun, and that only a kill ends.
type victim struct {
	*job
	on    *node
	ended chan error
}

func (j *job) startVictim(session string) victim {
	o, v, begun := j.endless(), victim{job: j, ended: make(chan error, 1)}, make(chan string, 1)
	var once sync.Once
	o.begun = func(node string) bool {
		once.Do(func() { begun <- node })
		return false
	}
	o.request.Session = session
	go func() { v.ended <- j.run(o) }()
	select {
	case name := <-begun:
		v.on = j.nodes()[slices.IndexFunc(j.nodes(), func(n *node) bool { return n.life.Load().name == name })]
	case err := <-v.ended:
		j.t.Fatalf("a program to kill on %s didn't begin: %v", j.tier, err)
	}
	return v
}

// expect wants exactly this outcome, which is nil for the right answer.
func (j *job) expect(what string, got, wanted error) {
	if !errors.Is(got, wanted) {
		// Neither is wrapped, since an excuse in the chain would excuse this.
		j.report(what, fmt.Errorf("it should end with %s, but gave: %s", fmt.Sprint(wanted), fmt.Sprint(got)))
	}
}

func (j *job) mustOpen() *api.Session {
	session, err := j.open()
	if err != nil {
		j.t.Fatalf("with no fault, a session on %s gave: %v", j.tier, err)
	}
	return session
}

// rungFault kills all of a rung's workers or sandboxes on a node, busy, idle or starting. One has a run, and one a session's cell.
func (s *soak) rungFault(tier api.Tier) fault {
	victims, endings := []victim{s.newJob(tier).startVictim("")}, []error{excused(api.CodeInternal)}
	lane := s.form.lanes[slices.Index(ladder, tier)]
	if slices.ContainsFunc(lane.mix(), func(k kind) bool { return k.name == "session" }) {
		j := s.newJob(tier)
		victims, endings = append(victims, j.startVictim(j.mustOpen().ID)), append(endings, errStateLost)
	}
	return fault{
		strike: func() {
			for _, n := range s.nodes() {
				if slices.ContainsFunc(victims, func(v victim) bool { return v.on == n }) {
					s.killSandboxes(tier, n.sandboxes(tier))
				}
			}
		},
		heal: func() {
			for i, v := range victims {
				v.expect("a killed program", <-v.ended, endings[i])
			}
		},
	}
}

func (n *node) sandboxes(tier api.Tier) []*process {
	return slices.DeleteFunc(n.children(), func(p *process) bool {
		its, _ := p.sandbox()
		return its != tier
	})
}

// stray kills one worker or sandbox, whatever it is doing. It spares a node that is starting, which gives a rung up if its first three sandboxes die.
func (s *soak) stray() {
	n, tier, draw := s.nodes()[s.random.IntN(2)], ladder[s.random.IntN(len(ladder))], s.random.Int()
	if n.life.Load().dead.Load() || !s.view(n)[0].Tiers[tier].Available {
		return
	}
	if all := n.sandboxes(tier); len(all) > 0 {
		s.killSandboxes(tier, all[draw%len(all):][:1])
	}
}

// killSandboxes kills each, or at times its child instead: runsc's is the sandbox's kernel. Neither may outlive the other.
func (s *soak) killSandboxes(tier api.Tier, all []*process) {
	var names []string
	var aimed, doomed []handle
	inner := s.random.IntN(2) == 0
	for _, p := range all {
		_, id := p.sandbox()
		var own []handle
		for _, member := range append([]*process{p}, p.children...) {
			if its, _ := member.sandbox(); its != tier {
				continue
			}
			if h, ok := member.open(); ok {
				own = append(own, h)
			}
		}
		if names, doomed = append(names, id), append(doomed, own...); inner {
			slices.Reverse(own)
		}
		aimed = append(aimed, own[:min(1, len(own))]...)
	}
	over, killed := s.record.kill(target(tier), names...), 0
	for _, h := range aimed {
		if h.kill() {
			killed++
		}
	}
	for _, h := range doomed {
		h.await(s.t)
	}
	over(killed)
}

// redisFault kills Redis, which comes back empty or from an old snapshot.
func (s *soak) redisFault() fault {
	var over func(int)
	j := s.newJob(api.Wasm)
	return fault{
		strike: func() {
			over = s.record.kill(redisTarget)
			s.redis.Kill()
			j.expect("a new tenant without Redis", j.newTenant(), excused(api.CodeStoreUnavailable))
		},
		mend: func() {
			if s.random.IntN(2) == 0 {
				s.redis.Crash()
			} else {
				s.redis.Restart(false)
			}
		},
		heal: func() {
			s.awaitWhole()
			// With a long audit trail a save holds Redis up, which is part of this fault.
			s.redis.Save()
			s.awaitWhole()
			over(1)
		},
	}
}

// nodeFault kills the doomed node while it holds a paused session, and one whose cell the other node is waiting for.
func (s *soak) nodeFault() fault {
	onDoomed := func() (j *job, id string) {
		servertest.Await(s.t, "a session is placed on the doomed node", func() bool {
			j = s.newJob(api.GVisor)
			j.via = s.doomed
			session := j.mustOpen()
			j.via, id = s.steady, session.ID
			return session.Route.Node == s.doomed.life.Load().name
		})
		return j, id
	}
	saved, savedID := onDoomed()
	saved.expect("a pause", saved.pause(savedID), nil)
	running, runningID := onDoomed()
	v := running.startVictim(runningID)
	var over func(int)
	return fault{
		strike: func() {
			l := s.doomed.life.Load()
			over = s.record.kill(nodeTarget, l.name)
			l.dead.Store(true)
			if err := l.Process.Kill(); err != nil {
				s.t.Fatal(err)
			}
			l.Stop()
			// The next server would sweep up any that are left.
			servertest.Await(s.t, "the killed node's workers and sandboxes have died with it", func() bool { return len(s.orphans()) == 0 })
		},
		mend: func() { s.launch(s.doomed) },
		heal: func() {
			v.expect("a cell on a killed node", <-v.ended, excused(api.CodeSessionUnavailable))
			s.awaitWhole()
			over(1)
		},
		inspect: func() {
			saved.expect("a session that was paused when its node was killed", saved.cell(savedID, "print(kept)", want{stdout: saved.marker + "\n"}), nil)
			running.expect("a session that was running when its node was killed", running.cell(runningID, "print(kept)", want{}), errStateLost)
		},
	}
}
