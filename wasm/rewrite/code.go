package rewrite

import (
	"encoding/binary"
	"slices"
)

// The opcodes that are written here, or looked for.
const (
	opUnreachable  = 0x00
	opBlock        = 0x02
	opLoop         = 0x03
	opIf           = 0x04
	opElse         = 0x05
	opEnd          = 0x0b
	opBranch       = 0x0c
	opBranchIf     = 0x0d
	opBranchTable  = 0x0e
	opCall         = 0x10
	opCallIndirect = 0x11
	opDrop         = 0x1a
	opSelect       = 0x1b
	opLocalGet     = 0x20
	opLocalSet     = 0x21
	opLocalTee     = 0x22
	opGlobalGet    = 0x23
	opGlobalSet    = 0x24
	opFirstLoad    = 0x28
	opLoadByte     = 0x2d
	opFirstStore   = 0x36
	opLastStore    = 0x3e
	opMemorySize   = 0x3f
	opMemoryGrow   = 0x40
	opConst        = 0x41
	opConst64      = 0x42
	opIsZero       = 0x45
	opNotEqual     = 0x47
	opLessUnsigned = 0x49
	opSub          = 0x6b
	noResult       = 0x40
)

func with(op byte, index uint64) []byte { return binary.AppendUvarint([]byte{op}, index) }

// instrumentCode counts down at each loop header. An interpreter passes one for
// each instruction of its program, so recursion there needs no probe of its own.
func (m *indices) instrumentCode(r *reader) []byte {
	countdown := slices.Concat(
		with(opGlobalGet, m.fuel), []byte{opConst, 1, opSub}, with(opGlobalSet, m.fuel),
		with(opGlobalGet, m.fuel), []byte{opIsZero, opIf, noResult}, with(opCall, m.tick), []byte{opEnd})
	stackCheck := slices.Concat(
		with(opGlobalGet, 0), with(opGlobalGet, m.floor), []byte{opLessUnsigned, opIf, noResult, opUnreachable, opEnd})

	count := r.uint()
	out := binary.AppendUvarint(make([]byte, 0, 2*len(r.rest)), count+1)
	for range count {
		out = appendVector(out, instrumentFunction(r.vector(), countdown, stackCheck))
	}
	// A signed LEB128 differs from an unsigned one only where its top bit is set, and tickInterval's isn't.
	return appendVector(out, slices.Concat(
		[]byte{0}, with(opConst, tickInterval), with(opGlobalSet, m.fuel),
		[]byte{opConst, 0x7f, opConst64, 0, opConst, 0}, with(opCall, m.clock), []byte{opDrop, opEnd}))
}

func instrumentFunction(body, countdown, stackCheck []byte) []byte {
	r := &reader{body}
	for range r.uint() {
		r.uint()
		r.byte()
	}
	locals := body[:len(body)-len(r.rest)]

	var code []byte
	checked := false
	for len(r.rest) > 0 {
		step := r.instruction()
		op := step[0]
		takesStack := op == opGlobalSet && (&reader{step[1:]}).uint() == 0
		code = append(code, step...)
		switch {
		case op == opLoop:
			code = append(code, countdown...)
		case takesStack && !checked:
			code, checked = append(code, stackCheck...), true
		}
	}
	return slices.Concat(locals, code)
}

// instruction takes one, with its immediates.
func (r *reader) instruction() []byte {
	start := r.rest
	skipImmediates(r.byte(), r)
	return start[:len(start)-len(r.rest)]
}

// skipImmediates knows the instructions of WebAssembly 2.0 but for SIMD and passive data.
func skipImmediates(op byte, r *reader) {
	numbers := uint64(0)
	switch {
	case op <= 0x01, op == 0x05, op == opEnd, op == 0x0f, op == opDrop, op == 0x1b, op >= 0x45 && op <= 0xc4, op == 0xd1:
	case op >= 0x02 && op <= 0x04, op == 0x0c, op == 0x0d, op == opCall, op >= 0x20 && op <= 0x26, op >= 0x3f && op <= 0x42, op == 0xd0, op == 0xd2:
		numbers = 1
	case op == opCallIndirect, op >= 0x28 && op <= 0x3e:
		numbers = 2
	case op == 0x0e: // br_table
		numbers = r.uint() + 1
	case op == 0x1c: // typed select
		r.vector()
	case op == 0x43:
		r.take(4)
	case op == 0x44:
		r.take(8)
	case op == 0xfc:
		switch sub := r.uint(); {
		case sub == 10: // memory.copy
			numbers = 2
		case sub == 11: // memory.fill
			numbers = 1
		case sub > 7:
			fail("it uses the instruction 0xfc %d", sub)
		}
	default:
		fail("it uses the instruction %#x", op)
	}
	for range numbers {
		r.uint()
	}
}
