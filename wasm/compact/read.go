package compact

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"golang.org/x/arch/x86/x86asm"
)

type kind uint8

const (
	// plain is an instruction that is the same anywhere.
	plain kind = iota
	// jump and branch, which has a condition, go to a step.
	jump
	branch
	// address takes that of a step, in its last four bytes.
	address
	// entry is a row of a jump table: how far a step is from the first row.
	entry
	// call goes to a function, and check on its condition to a trap.
	call
	check
)

// step is an instruction, or a row of a table.
type step struct {
	kind kind
	raw  []byte
	// condition is the low half of a branch's opcode. Its lowest bit negates it.
	condition byte
	// was is the old offset of its target, until that is found.
	was           int
	target, table *step
	// far indexes the functions, then the traps.
	far int
	// offset and size are its new ones.
	offset, size int
}

// read decodes one function. Whatever it doesn't know is an error.
func (p *program) read(start, end int, shareTraps bool) ([]*step, error) {
	var steps []*step
	starts := make([]*step, end-start)
	add := func(at int, s step) *step {
		steps, starts[at-start] = append(steps, &s), &s
		return &s
	}
	// A br_table loads its last index, clamps to that, and jumps by the table that follows.
	constant, rows := 0, 0
	for at := start; !isPadding(p.in.Bytes[at:end]); {
		inst, err := p.decode(p.in.Bytes[at:end])
		if err != nil {
			return nil, fmt.Errorf("at %#x: %w", at, err)
		}
		s := add(at, step{raw: p.in.Bytes[at:][:inst.Len]})
		at += inst.Len
		if inst.PCRel != 0 {
			if err := p.classify(s, inst, at); err != nil {
				return nil, err
			}
			if shareTraps && s.kind == branch && s.was > at && s.was <= end {
				if trap := p.trap(p.in.Bytes[at:s.was]); trap >= 0 {
					s.kind, s.condition, s.far, at = check, s.condition^1, len(p.in.Functions)+trap, s.was
				}
			}
			continue
		}
		switch value, isConstant := inst.Args[1].(x86asm.Imm); {
		case inst.Op == x86asm.MOV && isConstant:
			constant = int(value)
		case inst.Op == x86asm.XOR && inst.Args[0] == inst.Args[1]:
			constant = 0
		case inst.Op == x86asm.CMOVAE:
			rows = constant + 1
		case inst.Op == x86asm.JMP:
			if rows < 1 || rows > (end-at)/8 {
				return nil, fmt.Errorf("the jump before %#x has no table", at)
			}
			for first := at; rows > 0; rows, at = rows-1, at+8 {
				row := add(at, step{kind: entry, was: first + int(binary.LittleEndian.Uint64(p.in.Bytes[at:]))})
				row.table = starts[first-start]
			}
		}
	}
	for _, s := range steps {
		if s.kind >= jump && s.kind <= entry {
			if s.was < start || s.was >= end || starts[s.was-start] == nil {
				return nil, fmt.Errorf("it refers to %#x, which starts none of its instructions", s.was)
			}
			s.target = starts[s.was-start]
		}
	}
	return steps, nil
}

func isPadding(rest []byte) bool { return len(rest) < alignment && len(bytes.Trim(rest, "\x00")) == 0 }

// classify fills in a step that holds a distance.
func (p *program) classify(s *step, inst *x86asm.Inst, next int) error {
	const callOpcode, jumpOpcode, escape, branchOpcodes = 0xe8, 0xe9, 0x0f, 0x80
	if inst.PCRel != 4 || inst.PCRelOff+4 != inst.Len {
		return fmt.Errorf("%v holds a distance of another form", inst)
	}
	s.was = next + int(int32(binary.LittleEndian.Uint32(s.raw[inst.PCRelOff:])))
	switch {
	case inst.Op == x86asm.LEA:
		s.kind = address
	case s.raw[0] == jumpOpcode:
		s.kind = jump
	case s.raw[0] == callOpcode:
		var found bool
		if s.far, found = slices.BinarySearch(p.in.Functions, s.was); !found {
			return fmt.Errorf("it calls %#x, which starts no function", s.was)
		}
		s.kind = call
	case s.raw[0] == escape && s.raw[1]&0xf0 == branchOpcodes:
		s.kind, s.condition = branch, s.raw[1]&0x0f
	default:
		return fmt.Errorf("%v refers to code", inst)
	}
	return nil
}

// trapForm saves the stack, the cause and its own address, and returns to Go.
var trapForm = []x86asm.Op{x86asm.MOV, x86asm.MOV, x86asm.MOV, x86asm.MOV, x86asm.LEA, x86asm.MOV, x86asm.MOV, x86asm.MOV, x86asm.RET}

// trap returns the index of the shared copy of this code, or -1 if it is no trap.
func (p *program) trap(code []byte) int {
	if i := slices.IndexFunc(p.traps, func(trap string) bool { return trap == string(code) }); i >= 0 {
		return i
	}
	rest := code
	for _, op := range trapForm {
		inst, err := p.decode(rest)
		if err != nil || inst.Op != op {
			return -1
		}
		if inst.PCRel != 0 && int(int32(binary.LittleEndian.Uint32(rest[inst.PCRelOff:]))) != -inst.Len {
			return -1
		}
		rest = rest[inst.Len:]
	}
	if len(rest) > 0 {
		return -1
	}
	p.traps = append(p.traps, string(code))
	return len(p.traps) - 1
}
