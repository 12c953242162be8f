package linuxtier

import (
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/warmpool"
)

// Stock implements warmpool.Lender.
func (t *Tier) Stock() map[warmpool.Kind]int {
	stock := map[warmpool.Kind]int{}
	e, free := t.vacancies()
	if free <= 0 {
		return stock
	}
	for template, n := range e.pool.Idle() {
		if kind := t.kindOf(template); !template.plan.Kept {
			stock[kind] = min(stock[kind]+n, free)
		}
	}
	return stock
}

// Ready implements warmpool.Lender.
func (t *Tier) Ready(spec tiers.Spec) bool {
	e, free := t.vacancies()
	if free <= 0 {
		return false
	}
	size, err := e.backend.Size(contents(spec.Limits, spec.LayerBytes, false))
	if err != nil {
		return false
	}
	kind := warmpool.KindOf(t.name, spec)
	for template := range e.pool.Idle() {
		if t.kindOf(template) == kind && template.plan.Size == size && !template.plan.Kept {
			return true
		}
	}
	return false
}

// vacancies counts the free slots. A rung with no engine has none.
func (t *Tier) vacancies() (*engine, int) {
	e, _ := t.serving()
	if e == nil {
		return nil, 0
	}
	busy, _ := t.queue.Load()
	return e, t.options.Slots - busy
}

func (t *Tier) kindOf(template *template) warmpool.Kind {
	return warmpool.Kind{Tier: t.name, Image: template.plan.Image.Name, Runtime: template.runtime}
}
