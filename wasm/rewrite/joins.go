package rewrite

import "slices"

// joins keeps wazero's knowledge of checked pointers alive where branches meet.
// It is lost at the end of an `if` that has no `else`, and for a local that is
// read twice after any join, unless that is first assigned to itself.
// Neither cure changes what the code does, so a wrong guess here costs only time.
type joins struct {
	open []block
	// checked are the locals that have been probed since they were assigned, oldest first.
	checked []probed
	now     int
}

type block struct {
	// left is when something first branched to its end, or 0.
	left         int
	loop, noElse bool
}

type probed struct {
	local uint64
	when  int
}

// remembered bounds the work at each join.
const remembered = 16

func (j *joins) probed(local uint64) {
	if !slices.ContainsFunc(j.checked, func(p probed) bool { return p.local == local }) {
		j.checked = append(j.checked[max(len(j.checked)-remembered+1, 0):], probed{local, j.now})
	}
}

// follow notes an instruction, and returns what should stand in its place.
func (j *joins) follow(step []byte) []byte {
	j.now++
	r := &reader{step[1:]}
	switch op := step[0]; op {
	case opLocalSet, opLocalTee:
		local := r.uint()
		j.checked = slices.DeleteFunc(j.checked, func(p probed) bool { return p.local == local })
	case opBlock, opLoop:
		j.open = append(j.open, block{loop: op == opLoop})
	case opIf:
		j.open = append(j.open, block{left: j.now, noElse: true})
	case opElse:
		j.enclosing(0).noElse = false
		j.forgetSince(j.enclosing(0).left)
	case opBranchTable:
		r.uint()
		fallthrough
	case opBranch, opBranchIf:
		for len(r.rest) > 0 {
			if b := j.enclosing(r.uint()); b.left == 0 && !b.loop {
				b.left = j.now
			}
		}
	case opEnd:
		return j.end()
	}
	return step
}

// enclosing finds a branch's target. That of a return is of no interest.
func (j *joins) enclosing(depth uint64) *block {
	if depth >= uint64(len(j.open)) {
		return &block{}
	}
	return &j.open[len(j.open)-1-int(depth)]
}

func (j *joins) end() (code []byte) {
	ended := *j.enclosing(0)
	j.open = j.open[:max(len(j.open)-1, 0)]
	if ended.noElse {
		code = append(code, opElse)
	}
	code = append(code, opEnd)
	if ended.left == 0 {
		return code
	}
	j.forgetSince(ended.left)
	for _, p := range j.checked {
		code = append(append(code, with(opLocalGet, p.local)...), with(opLocalSet, p.local)...)
	}
	return code
}

// forgetSince drops the probes that a branch went round. Reading such a local
// would keep it alive on paths that never set it, and so around whole loops.
func (j *joins) forgetSince(when int) {
	j.checked = slices.DeleteFunc(j.checked, func(p probed) bool { return p.when >= when })
}
