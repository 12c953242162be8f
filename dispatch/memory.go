package dispatch

import (
	"hash/maphash"
	"sync"
	"time"

	"github.com/rung/rung/tiers"
)

const (
	maxClimbsPerTenant = 256
	maxClimbingTenants = 256
	// climbLifetime gives Wasm another try now and then, since a need may have been chance.
	climbLifetime = 10 * time.Minute
)

// climb is why a program left Wasm.
type climb struct {
	// need is "" if it was only over budget.
	need string
	at   time.Time
}

func (c climb) reason() string {
	if c.need == "" {
		return "the same program outran Wasm's budget before"
	}
	return "the same program climbed before, needing " + c.need
}

// memory holds each tenant's latest climbs, by a hash of the program and all its
// input: one heavy test case mustn't send a solution's light ones up too. It
// only chooses among allowed rungs, so a collision or a loss costs only time.
type memory struct {
	seed maphash.Seed

	mu      sync.Mutex
	tenants *recent[string, *recent[uint64, climb]]
}

func newMemory() *memory {
	return &memory{seed: maphash.MakeSeed(), tenants: newRecent[string, *recent[uint64, climb]](maxClimbingTenants)}
}

func (m *memory) remember(tenant string, program *tiers.Program, need string) {
	key := m.hash(program)
	m.mu.Lock()
	defer m.mu.Unlock()
	climbs, ok := m.tenants.values[tenant]
	if !ok {
		climbs = newRecent[uint64, climb](maxClimbsPerTenant)
		m.tenants.put(tenant, climbs)
	}
	climbs.put(key, climb{need: need, at: time.Now()})
}

func (m *memory) recall(tenant string, program *tiers.Program) (climb, bool) {
	m.mu.Lock()
	climbs, ok := m.tenants.values[tenant]
	m.mu.Unlock()
	if !ok {
		return climb{}, false
	}
	key := m.hash(program)
	m.mu.Lock()
	defer m.mu.Unlock()
	c, ok := climbs.values[key]
	return c, ok && time.Since(c.at) < climbLifetime
}

func (m *memory) hash(p *tiers.Program) uint64 {
	var h maphash.Hash
	h.SetSeed(m.seed)
	add := func(name string, data []byte) {
		maphash.WriteComparable(&h, [2]int{len(name), len(data)})
		h.WriteString(name)
		h.Write(data)
	}
	add(p.Language, p.Code)
	add("", p.Stdin)
	for _, arg := range p.Args {
		add(arg, nil)
	}
	for _, file := range p.Files {
		add(file.Path, file.Data)
	}
	sum := h.Sum64()
	for name, value := range p.Env {
		sum += maphash.Comparable(m.seed, [2]string{name, value}) // A sum doesn't depend on the order.
	}
	return sum
}

// recent is a map that forgets its oldest key to make room.
type recent[K comparable, V any] struct {
	limit  int
	values map[K]V
	order  []K
}

func newRecent[K comparable, V any](limit int) *recent[K, V] {
	return &recent[K, V]{limit: limit, values: map[K]V{}}
}

func (r *recent[K, V]) put(key K, value V) {
	if _, known := r.values[key]; !known {
		r.order = append(r.order, key)
	}
	r.values[key] = value
	if len(r.order) > r.limit {
		delete(r.values, r.order[0])
		r.order = r.order[1:]
	}
}
