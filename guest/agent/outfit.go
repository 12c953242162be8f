package agent

import (
	"bufio"
	"encoding/json"
	"io"
	"maps"
	"sync"

	"github.com/rung/rung/guest/protocol"
)

// outfit is what Wire and Mount have given the sandbox.
type outfit struct {
	mu sync.Mutex
	// forwarder is nil until the first Wire.
	forwarder *forwarder
	// wired holds Wire's variables.
	wired map[string]string
	// lists holds what is added to variables that hold a list, such as PATH.
	lists   map[string]string
	mounted bool
}

// extendLocked adds an entry to a variable that holds a list.
func (o *outfit) extendLocked(name, entry string) {
	if o.lists == nil {
		o.lists = map[string]string{}
	}
	o.lists[name] = joinList(name, o.lists[name], entry)
}

func joinList(name, first, second string) string {
	switch {
	case first == "" || second == "":
		return first + second
	case name == "NODE_OPTIONS":
		return first + " " + second
	}
	return first + ":" + second
}

// outfitted lays a request's variables over those that Wire and Mount give every program.
// In a list, the request's entries come before the outfit's, and the image's after them.
func (a *agent) outfitted(env map[string]string) map[string]string {
	o := &a.outfit
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.wired == nil && o.lists == nil {
		return env
	}
	merged := map[string]string{}
	maps.Copy(merged, o.wired)
	maps.Copy(merged, env)
	for name, entries := range o.lists {
		if own, ok := merged[name]; ok {
			merged[name] = joinList(name, own, entries)
		} else {
			merged[name] = joinList(name, entries, a.env[name])
		}
	}
	return merged
}

// outfitSuits says whether a runner that was started earlier can take the outfit's variables with its job.
func (a *agent) outfitSuits(runtime protocol.Runtime) bool {
	o := &a.outfit
	o.mu.Lock()
	defer o.mu.Unlock()
	for name := range o.wired {
		// A secret may have any name.
		if name != nodeCAVariable && readAtStart.MatchString(name) {
			return false
		}
	}
	switch runtime {
	case protocol.Node:
		return o.lists["NODE_OPTIONS"] == ""
	case protocol.Python, protocol.PythonData:
		return o.lists["PYTHONPATH"] == ""
	}
	return true
}

// serveOutfit reads a line of JSON and hands it to use, with the rest of the stream. Only a failure is answered.
func serveOutfit[T any](s *protocol.Stream, use func(T, io.Reader) error) {
	in := bufio.NewReader(s)
	line, err := in.ReadBytes('\n')
	if err == nil {
		err = decoded(line, func(message T) error { return use(message, in) })
	}
	if err != nil {
		_ = json.NewEncoder(s).Encode(failureOf(err)) // A host that has gone needs no answer.
	}
}
