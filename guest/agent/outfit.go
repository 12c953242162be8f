package agent

import "github.com/rung/rung/guest/protocol"

// outfitEnv gives what Wire and Mount add to every program's environment. It is nil if they add nothing.
func (a *agent) outfitEnv() map[string]string { return nil }

// outfitted lays a request's variables over outfitEnv.
func (a *agent) outfitted(env map[string]string) map[string]string { return env }

// outfitSuits says whether a runner that was started earlier can take outfitEnv with its job.
func (a *agent) outfitSuits(protocol.Runtime) bool { return true }
