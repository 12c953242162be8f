package compact

import (
	"encoding/binary"
	"slices"
)

const (
	// maxDetour bounds the steps that are taken for the rare side of a branch.
	maxDetour = 24
	// maxHops bounds the following of jumps to jumps, which may go round for ever.
	maxHops = 4
	// shortJump is the size of a jump or a branch that reaches 127 bytes.
	shortJump = 2
)

// arrange moves what is rarely run to the function's end, and sends each jump to a jump straight on.
func (p *program) arrange(steps []*step) []*step {
	var usual, rare []*step
	grown := false
	for i := 0; i < len(steps); i++ {
		s := steps[i]
		usual = append(usual, s)
		if s.kind != branch {
			continue
		}
		// A function's first branch goes round the growing of its stack.
		first := !grown
		grown = true
		ahead := steps[i+1 : min(i+1+maxDetour, len(steps))]
		n := slices.Index(ahead, s.target)
		if n > 0 && ahead[n].kind != entry && (first || slices.ContainsFunc(ahead[:n], p.callsSeldom)) {
			rare = append(append(rare, ahead[:n]...), &step{kind: jump, target: s.target})
			s.condition, s.target = s.condition^1, ahead[0]
			i += n
		}
	}
	steps = append(usual, rare...)
	for _, s := range steps {
		for hops := 0; s.target != nil && s.kind != address && s.target.kind == jump && hops < maxHops; hops++ {
			s.target = s.target.target
		}
	}
	return steps
}

func (p *program) callsSeldom(s *step) bool { return s.kind == call && s.far == len(p.in.Functions)-1 }

// place gives the steps their sizes and offsets. Jumps start short, and grow until all of them reach.
func place(steps []*step) []*step {
	for i, s := range steps {
		switch s.kind {
		case jump, branch:
			if s.size = shortJump; s.kind == jump && i+1 < len(steps) && s.target == steps[i+1] {
				s.size = 0
			}
		case entry:
			s.size = 8
		default:
			s.size = len(s.raw)
		}
	}
	for grew := true; grew; {
		offset := 0
		for _, s := range steps {
			s.offset, offset = offset, offset+s.size
		}
		grew = false
		for _, s := range steps {
			if (s.kind == jump || s.kind == branch) && s.size == shortJump && s.distance() != int(int8(s.distance())) {
				s.size, grew = len(s.longForm())+4, true
			}
		}
	}
	return steps
}

func (s *step) distance() int { return s.target.offset - s.offset - s.size }

// longForm is what comes before a step's 32-bit distance.
func (s *step) longForm() []byte {
	switch s.kind {
	case jump:
		return []byte{0xe9}
	case branch, check:
		return []byte{0x0f, 0x80 | s.condition}
	}
	return s.raw[:len(s.raw)-4]
}

func (p *program) write(steps []*step) {
	code, order := p.out.Bytes, binary.LittleEndian
	for _, s := range steps {
		switch {
		case s.size == 0:
		case s.kind == plain:
			code = append(code, s.raw...)
		case s.kind == entry:
			code = order.AppendUint64(code, uint64(s.target.offset-s.table.offset))
		case s.kind == call || s.kind == check:
			code = order.AppendUint32(append(code, s.longForm()...), 0)
			p.references = append(p.references, reference{end: len(code), to: s.far})
		case s.size != shortJump:
			code = order.AppendUint32(append(code, s.longForm()...), uint32(s.distance()))
		case s.kind == jump:
			code = append(code, 0xeb, byte(s.distance()))
		default:
			code = append(code, 0x70|s.condition, byte(s.distance()))
		}
	}
	p.out.Bytes = code
}
