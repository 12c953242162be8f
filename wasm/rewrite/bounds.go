package rewrite

import (
	"encoding/binary"
	"slices"
)

// wazero checks the bounds of every load and store, with some 60 bytes of
// code, unless it has already checked a higher offset from the same value. A
// short run's time goes on fetching code, so MergeChecks puts a load at a high
// offset before each access, and drops its result. wazero keeps the first such
// check of a value, and needs no other. It still proves every access safe.

// PageSize is WebAssembly's unit of memory.
const PageSize = 64 << 10

// reach is the offset that is tried from a pointer. Memory has one page more
// than the module is told of, so that this never fails for a good pointer.
const reach = 4095

// MergeChecks returns a module that computes the same, with fewer checks and a spare last page of memory.
func MergeChecks(module []byte) (out []byte, err error) {
	defer catch(&err)
	var typeParams, params []uint64
	var static uint64
	return eachSection(module, func(id byte, r *reader) []byte {
		whole := r.rest
		switch id {
		case typeSection:
			for range r.uint() {
				r.byte()
				typeParams = append(typeParams, uint64(len(r.vector())))
				r.vector()
			}
		case functionSection:
			for range r.uint() {
				params = append(params, at(typeParams, r.uint()))
			}
		case memorySection:
			if r.uint() != 1 {
				fail("it hasn't exactly one memory")
			}
			limits, pages := r.byte(), r.uint()
			static = pages * PageSize
			return append(binary.AppendUvarint([]byte{1, limits}, pages+1), r.rest...)
		case codeSection:
			count := r.uint()
			code := binary.AppendUvarint(make([]byte, 0, 2*len(whole)), count)
			for i := range count {
				code = appendVector(code, mergeInFunction(&reader{r.vector()}, at(params, i), static))
			}
			return code
		}
		return whole
	}), nil
}

func at(list []uint64, i uint64) uint64 {
	if i >= uint64(len(list)) {
		fail("it has an index that is out of range")
	}
	return list[i]
}

// merger rewrites one function.
type merger struct {
	// steps are the instructions so far. pushers says which of them pushed each
	// operand since the last branch or call.
	steps   [][]byte
	pushers []int
	// zero and scratch are added locals. Addresses below static are always in memory.
	zero, scratch, static uint64
	joins                 joins
}

func mergeInFunction(r *reader, params, static uint64) []byte {
	groups, locals := r.uint(), params
	declared := r.rest
	for range groups {
		locals += r.uint()
		r.byte()
	}
	declarations := slices.Concat(binary.AppendUvarint(nil, groups+1), declared[:len(declared)-len(r.rest)], []byte{2, 0x7f})
	m := merger{steps: [][]byte{declarations}, zero: locals, scratch: locals + 1, static: static}
	for len(r.rest) > 0 {
		m.add(r.instruction())
	}
	return slices.Concat(m.steps...)
}

func (m *merger) add(step []byte) {
	op := step[0]
	takes, gives, known := effect(op)
	step = m.joins.follow(step)
	switch {
	case op == opMemorySize:
		step = slices.Concat(step, []byte{opConst, 1, opSub})
	case op == opMemoryGrow: // Its failure, -1, stays as it is.
		step = slices.Concat(step, with(opLocalTee, m.scratch), with(opLocalGet, m.scratch), []byte{opConst, 0x7f, opNotEqual, opSub})
	case op >= opFirstLoad && op <= opLastStore && takes <= len(m.pushers):
		step = m.access(step, m.pushers[len(m.pushers)-takes])
	}
	if known {
		m.pushers = m.pushers[:max(len(m.pushers)-takes, 0)]
	} else {
		m.pushers = m.pushers[:0]
	}
	if gives {
		m.pushers = append(m.pushers, len(m.steps))
	}
	m.steps = append(m.steps, step)
}

// access rewrites a load or store, and the step that pushed its address.
func (m *merger) access(step []byte, pusher int) []byte {
	const widest = 8
	immediates, source := &reader{step[1:]}, &reader{m.steps[pusher]}
	align, offset := immediates.uint(), immediates.uint()
	switch source.byte() {
	case opLocalGet, opLocalTee:
		if offset+widest <= reach {
			m.steps[pusher] = slices.Concat(m.steps[pusher], m.probe(source.uint(), reach))
		}
	case opConst:
		// Each constant is a new value to wazero, so all of them become offsets from one.
		if offset += uint64(uint32(source.int())); offset+widest <= m.static {
			m.steps[pusher] = slices.Concat(with(opLocalGet, m.zero), m.probe(m.zero, m.static-1))
			return binary.AppendUvarint(with(step[0], align), offset)
		}
	}
	return step
}

// probe follows a step that pushed the local.
func (m *merger) probe(local, offset uint64) []byte {
	m.joins.probed(local)
	return append(binary.AppendUvarint(slices.Concat(with(opLocalTee, local), with(opLocalGet, local), []byte{opLoadByte, 0}), offset), opDrop)
}

// effect says what an instruction does to the operands, if it is a simple one.
func effect(op byte) (takes int, gives, known bool) {
	between := func(low, high byte) bool { return op >= low && op <= high }
	switch {
	case op == opLocalGet, op == opGlobalGet, between(opConst, 0x44):
		return 0, true, true
	case op == opDrop, op == opLocalSet, op == opGlobalSet:
		return 1, false, true
	case between(opFirstStore, opLastStore):
		return 2, false, true
	case op == opSelect:
		return 3, true, true
	case between(0x46, 0x4f), between(0x51, 0x66), between(0x6a, 0x78), between(0x7c, 0x8a), between(0x92, 0x98), between(0xa0, 0xa6):
		return 2, true, true
	case op == opLocalTee, between(opFirstLoad, opFirstStore-1), between(opIsZero, 0xc4):
		return 1, true, true
	}
	return 0, false, false
}
