package compact

import (
	"errors"

	"golang.org/x/arch/x86/x86asm"
)

// decoder remembers instructions, since an engine's millions are a few thousand repeated.
type decoder struct {
	known map[string]*x86asm.Inst
	// lengths guesses an instruction's from its first bytes.
	lengths map[[4]byte]int
}

func (d *decoder) decode(code []byte) (*x86asm.Inst, error) {
	var start [4]byte
	copy(start[:], code)
	// No instruction is the start of another, so a whole match is the instruction.
	if inst := d.known[string(code[:min(d.lengths[start], len(code))])]; inst != nil {
		return inst, nil
	}
	inst, err := x86asm.Decode(code, 64)
	if err == nil && inst.Op == 0 {
		err = errors.New("a prefix has no instruction")
	}
	if d.known == nil {
		d.known, d.lengths = map[string]*x86asm.Inst{}, map[[4]byte]int{}
	}
	if err == nil {
		d.known[string(code[:inst.Len])], d.lengths[start] = &inst, inst.Len
	}
	return &inst, err
}
