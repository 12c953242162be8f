package libm

import "math"

// wide is the number hi + lo, where hi is that sum rounded.
type wide struct{ hi, lo float64 }

var one = wide{1, 0}

// sum is exact.
func sum(a, b float64) wide {
	hi := a + b
	part := hi - a
	return wide{hi, (a - (hi - part)) + (b - part)}
}

// product is exact. The conversion keeps the compiler from fusing it with what follows.
func product(a, b float64) wide {
	hi := float64(a * b)
	return wide{hi, math.FMA(a, b, -hi)}
}

func (a wide) neg() wide { return wide{-a.hi, -a.lo} }

// plus adds something far smaller than a.
func (a wide) plus(small float64) wide {
	lo := a.lo + small
	hi := a.hi + lo
	return wide{hi, lo - (hi - a.hi)}
}

func (a wide) add(b wide) wide {
	s := sum(a.hi, b.hi)
	return sum(s.hi, s.lo+(a.lo+b.lo))
}

func (a wide) mul(b wide) wide { return product(a.hi, b.hi).plus(a.hi*b.lo + a.lo*b.hi) }

func (a wide) div(b wide) wide {
	q := a.hi / b.hi
	return wide{q, 0}.plus((math.FMA(-q, b.hi, a.hi) + a.lo - q*b.lo) / b.hi)
}

func (a wide) sqrt() wide {
	root := math.Sqrt(a.hi)
	return wide{root, 0}.plus((math.FMA(-root, root, a.hi) + a.lo) / (2 * root))
}

// series adds up a power series from its first term, each next one being the last times x times ratio(n).
func series(term, x wide, ratio func(n float64) (above, below float64)) wide {
	total := term
	for n := 1.0; n < 32; n++ {
		above, below := ratio(n)
		term = term.mul(x).mul(wide{above, 0}).div(wide{below, 0})
		total = total.add(term)
	}
	return total
}
