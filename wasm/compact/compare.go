package compact

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/arch/x86/x86asm"
)

// Compare follows every path from each function's start, traps included,
// through wazero's code and another, and says where they first differ in
// anything but their jumps. It shares only the decoder with what it checks.
func Compare(original, other Code) error { return compare(&decoder{}, original, other) }

// pair is a place in the original, and the one that stands for it.
type pair [2]int

type comparison struct {
	*decoder
	a, b    Code
	seen    map[pair]bool
	pending []pair
}

func compare(d *decoder, a, b Code) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("a path leaves the code, or can't be read: %v", fault)
		}
	}()
	if len(a.Functions) != len(b.Functions) {
		return errors.New("the functions differ in number")
	}
	c := &comparison{decoder: d, a: a, b: b, seen: map[pair]bool{}}
	for i := range a.Functions {
		clear(c.seen)
		for c.visit(a.Functions[i], b.Functions[i]); len(c.pending) > 0; {
			at := c.pending[len(c.pending)-1]
			c.pending = c.pending[:len(c.pending)-1]
			if !c.walk(at) {
				return fmt.Errorf("function %d differs after %#x", i, at[0])
			}
		}
	}
	return nil
}

func (c *comparison) visit(x, y int) {
	if at := (pair{c.pastJumps(c.a.Bytes, x), c.pastJumps(c.b.Bytes, y)}); !c.seen[at] {
		c.seen[at], c.pending = true, append(c.pending, at)
	}
}

// walk compares up to the first jump of any kind, and notes where that leads.
func (c *comparison) walk(at pair) bool {
	// table is where the last address that was taken points, which only a jump by that table may follow.
	var table *pair
	for {
		x, y := c.fetch(c.a.Bytes, at[0]), c.fetch(c.b.Bytes, at[1])
		switch {
		case x.isJump() || y.isJump():
			c.visit(at[0], at[1])
			return table == nil
		case x.PCRel == 0 && !bytes.Equal(x.raw, y.raw):
			return false
		case x.PCRel == 0 && x.Op == x86asm.JMP:
			c.visitTable(x.next, y.next)
			return table != nil && *table == pair{x.next, y.next}
		case x.Op == x86asm.RET || x.Op == x86asm.UD2:
			return table == nil
		case x.PCRel == 0:
		case x.Op == x86asm.CALL:
			called, found := slices.BinarySearch(c.a.Functions, x.to)
			if !found || x.raw[0] != 0xe8 || !sameButForDistance(x, y) || y.to != c.b.Functions[called] {
				return false
			}
		case x.Op == x86asm.LEA:
			if !sameButForDistance(x, y) || table != nil {
				return false
			}
			if (pair{x.to, y.to}) != at { // A trap takes its own address, to report it.
				table = &pair{x.to, y.to}
			}
		default:
			return table == nil && c.visitBranch(x, y)
		}
		at = pair{x.next, y.next}
	}
}

func (c *comparison) visitBranch(x, y instruction) bool {
	p, q := x.condition(), y.condition()
	if p != q {
		y.next, y.to = y.to, y.next
	}
	c.visit(x.next, y.next)
	c.visit(x.to, y.to)
	return p >= 0 && q >= 0 && p|1 == q|1
}

// visitTable takes rows while the original's lead into its code, up to the first
// place that one leads to. Too many would fail the comparison, and it can't take too few.
func (c *comparison) visitTable(x, y int) {
	row := func(code []byte, table, n int) int { return table + int(binary.LittleEndian.Uint64(code[table+8*n:])) }
	for n, end := 0, len(c.a.Bytes); x+8*n+8 <= end; n++ {
		to := row(c.a.Bytes, x, n)
		if to < 0 || to >= len(c.a.Bytes) {
			return
		}
		if c.visit(to, row(c.b.Bytes, y, n)); to > x {
			end = min(end, to)
		}
	}
}

// instruction is one in its place. to is where its distance leads, if it has one.
type instruction struct {
	*x86asm.Inst
	raw      []byte
	next, to int
}

func (c *comparison) fetch(code []byte, at int) instruction {
	inst, err := c.decode(code[at:])
	if err != nil {
		panic(err)
	}
	i := instruction{Inst: inst, raw: code[at:][:inst.Len], next: at + inst.Len}
	switch {
	case inst.PCRel == 0:
	case inst.PCRel == 1 && inst.Len == 2:
		i.to = i.next + int(int8(i.raw[1]))
	case inst.PCRel == 4 && inst.PCRelOff+4 == inst.Len:
		i.to = i.next + int(int32(binary.LittleEndian.Uint32(i.raw[inst.PCRelOff:])))
	default:
		panic(inst.String())
	}
	return i
}

func (c *comparison) pastJumps(code []byte, at int) int {
	for range 100 {
		i := c.fetch(code, at)
		if !i.isJump() {
			return at
		}
		at = i.to
	}
	panic("a jump leads only to jumps")
}

func (i instruction) isJump() bool { return i.raw[0] == 0xe9 || i.raw[0] == 0xeb }

// condition is -1 for all but a conditional jump.
func (i instruction) condition() int {
	switch {
	case i.raw[0]&0xf0 == 0x70:
		return int(i.raw[0] & 0x0f)
	case i.raw[0] == 0x0f && i.raw[1]&0xf0 == 0x80:
		return int(i.raw[1] & 0x0f)
	}
	return -1
}

func sameButForDistance(x, y instruction) bool {
	return x.PCRel == 4 && y.PCRel == 4 && bytes.Equal(x.raw[:x.PCRelOff], y.raw[:y.PCRelOff])
}
