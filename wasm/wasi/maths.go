package wasi

import (
	"math"

	"github.com/rung/rung/wasm/libm"
	"github.com/rung/rung/wasm/rewrite"
)

// advise ignores advice, and computes what rewrite.Delegate left to the host.
func advise(s *System, m memory, a []uint64) error {
	if !s.Interpreted || a[0] < rewrite.MathsDescriptor {
		return onDescriptor(nothing)(s, m, a)
	}
	f := libm.Function(a[0] - rewrite.MathsDescriptor)
	m.put64(a[3], math.Float64bits(f.Call(math.Float64frombits(a[1]), math.Float64frombits(a[2]))))
	return nil
}
