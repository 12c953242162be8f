// Package compact lays out again the x86-64 code that wazero makes of an engine.
//
// wazero follows each bounds check with its own copy of the code that traps,
// and jumps over that when all is well. Those copies are a third of the
// code, and a short run's time goes on fetching code. So each check is turned
// round to jump to one shared copy, and jumps are made as short as they can be.
// No check is dropped, and no instruction changes but the jumps and addresses
// of code. This code is the sandbox's boundary, so the result is used only once
// Compare has followed every path through both. A caller's own module is never compacted.
package compact

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// Version changes whenever the output does. It is part of the cache's keys.
const Version = "4"

// ErrUnknown marks code that isn't as this package expects.
var ErrUnknown = errors.New("unknown machine code")

// Code is a module's machine code.
type Code struct {
	Bytes []byte
	// Functions are where each starts, in rising order.
	Functions []int
}

const (
	alignment = 16
	// breakpoint fills the gaps between functions.
	breakpoint = 0xcc
)

// reference is a 32-bit distance that can be written only once all functions are in place.
type reference struct {
	// end is where its instruction ends, and to indexes the functions, then the traps.
	end, to int
}

// program is the state of one rewrite.
type program struct {
	in, out    Code
	traps      []string
	references []reference
	*decoder
}

func rewrite(d *decoder, in Code) (Code, error) {
	p := &program{decoder: d, in: in, out: Code{Bytes: make([]byte, 0, len(in.Bytes))}}
	for i, start := range in.Functions {
		end := len(in.Bytes)
		if i+1 < len(in.Functions) {
			end = in.Functions[i+1]
		}
		steps, err := p.read(start, end, true)
		if err != nil { // In a few functions a second branch leads to a trap.
			steps, err = p.read(start, end, false)
		}
		if err != nil {
			return Code{}, fmt.Errorf("%w: function %d: %w", ErrUnknown, i, err)
		}
		for len(p.out.Bytes)%alignment != 0 {
			p.out.Bytes = append(p.out.Bytes, breakpoint)
		}
		p.out.Functions = append(p.out.Functions, len(p.out.Bytes))
		p.write(place(p.arrange(steps)))
	}
	places := slices.Clone(p.out.Functions)
	for _, trap := range p.traps {
		places = append(places, len(p.out.Bytes))
		p.out.Bytes = append(p.out.Bytes, trap...)
	}
	for _, r := range p.references {
		binary.LittleEndian.PutUint32(p.out.Bytes[r.end-4:], uint32(places[r.to]-r.end))
	}
	return p.out, nil
}
