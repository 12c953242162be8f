package libm

import (
	"math"
	"sync"
)

const ln2High = 0x1.62e42fefa39efp-1

var ln2 = wide{ln2High, math.Ln2 - ln2High}

// powers holds 2^(i/64).
var powers = sync.OnceValue(func() *[64]wide {
	var table [64]wide
	for i := range table {
		table[i] = series(one, ln2.mul(wide{float64(i) / 64, 0}), func(n float64) (float64, float64) { return 1, n })
	}
	return &table
})

// logs holds ln(i/128), from 3/4 to 3/2.
var logs = sync.OnceValue(func() *[193]wide {
	var table [193]wide
	for i := 96; i < len(table); i++ {
		u := wide{float64(i - 128), 0}.div(wide{float64(i + 128), 0})
		table[i] = series(u.add(u), u.mul(u), func(n float64) (float64, float64) { return 2*n - 1, 2*n + 1 })
	}
	return &table
})

func exp(x wide) float64 {
	if !(math.Abs(x.hi) < 750) {
		return math.Exp(x.hi)
	}
	k := math.RoundToEven(x.hi * (64 / math.Ln2))
	rest := x.add(ln2.mul(wide{-k / 64, 0}))
	r := rest.hi
	tail := r*rest.lo + r*r*(1./2+r*(1./6+r*(1./24+r*(1./120+r*(1./720+r*(1./5040))))))
	return math.Ldexp(powers()[int(k)&63].mul(one.add(rest).plus(tail)).hi, int(k)>>6)
}

// log takes a finite x above zero.
func log(x float64) wide {
	m, e := math.Frexp(x)
	if m < 0.75 {
		m, e = 2*m, e-1
	}
	i := int(m*128 + 0.5)
	near := float64(i) / 128
	u := wide{2 * (m - near), 0}.div(sum(m, near))
	square := u.hi * u.hi
	tail := u.hi * square * (1./12 + square*(1./80+square*(1./448)))
	return ln2.mul(wide{float64(e), 0}).add(logs()[i]).add(u.plus(tail))
}

func logarithm(f Function, x float64) float64 {
	switch {
	case !(x > 0) || math.IsInf(x, 0):
		return math.Log(x)
	case f == Log2:
		return log(x).div(ln2).hi
	case f == Log10:
		return log10(x)
	}
	return log(x).hi
}

// log10 is no better than glibc's, on purpose: that one rounds at each of these steps.
func log10(x float64) float64 {
	const log2High, log2Low = 3.01029995663611771306e-01, 3.69423907715893078616e-13
	m, e := math.Frexp(x)
	if x >= 1 {
		m, e = 2*m, e-1
	}
	return float64(float64(e)*log2Low) + float64(math.Log10E*log(m).hi) + float64(float64(e)*log2High)
}

func pow(x, y float64) float64 {
	switch {
	case y == 2:
		return x * x
	case y == 0.5 && x > 0:
		return math.Sqrt(x)
	case x == 0 || math.IsInf(x, 0) || math.IsNaN(x) || !(math.Abs(y) < 1e100) || x < 0 && y != math.Trunc(y):
		return math.Pow(x, y)
	}
	size := exp(log(math.Abs(x)).mul(wide{y, 0}))
	if x < 0 && y/2 != math.Trunc(y/2) {
		return -size
	}
	return size
}
