package libm

import (
	"math"
	"sync"
)

// A quarter turn, in three parts.
const (
	quarter1 = 0x1.921fb54442d18p0
	quarter2 = 0x1.1a62633145c07p-54
	quarter3 = math.Pi/2 - quarter1 - quarter2
)

// circle holds the sine and cosine of i/64, as far as an eighth of a turn.
var circle = sync.OnceValue(func() *[52][2]wide {
	var table [52][2]wide
	for i := range table {
		x := wide{float64(i) / 64, 0}
		table[i][0] = series(x, x.mul(x), func(n float64) (float64, float64) { return -1, 2 * n * (2*n + 1) })
		table[i][1] = series(one, x.mul(x), func(n float64) (float64, float64) { return -1, 2 * n * (2*n - 1) })
	}
	return &table
})

// widestAngle is as far as three parts of a quarter turn are enough.
const widestAngle = 1e12

func sincos(x float64) (sin, cos wide) {
	turns := math.RoundToEven(x * (2 / math.Pi))
	rest := wide{x, 0}.add(product(-turns, quarter1)).add(product(-turns, quarter2)).plus(-turns * quarter3)
	i := math.RoundToEven(rest.hi * 64)
	entry := circle()[int(math.Abs(i))]
	if i < 0 {
		entry[0] = entry[0].neg()
	}
	t := sum(rest.hi-i/64, rest.lo)
	q := t.hi * t.hi
	smallSin := t.plus(t.hi * q * (-1./6 + q*(1./120-q*(1./5040))))
	smallCos := one.plus(q*(-1./2+q*(1./24+q*(-1./720+q*(1./40320)))) - t.hi*t.lo)
	sin = entry[0].mul(smallCos).add(entry[1].mul(smallSin))
	cos = entry[1].mul(smallCos).add(entry[0].mul(smallSin).neg())
	for range int64(turns) & 3 {
		sin, cos = cos, sin.neg()
	}
	return sin, cos
}

func circular(f Function, x float64) float64 {
	var sin, cos wide
	if ordinary(x) && math.Abs(x) < widestAngle {
		sin, cos = sincos(x)
	} else if sin.hi, cos.hi = math.Sincos(x); f == Tan {
		return math.Tan(x)
	}
	switch f {
	case Sin:
		return sin.hi
	case Cos:
		return cos.hi
	default:
		return sin.div(cos).hi
	}
}

// angle improves Go's answer by one step of Newton's method.
func angle(y, x wide) float64 {
	guess := math.Atan2(y.hi, x.hi)
	sin, cos := sincos(guess)
	return guess + y.mul(cos).add(x.mul(sin).neg()).hi/(x.hi*cos.hi+y.hi*sin.hi)
}

func atan2(y, x float64) float64 {
	if !ordinary(x) || !ordinary(y) {
		return math.Copysign(math.Atan2(y, x), y) // Go loses the sign where y/x underflows.
	}
	return angle(wide{y, 0}, wide{x, 0})
}

func arc(f Function, x float64) float64 {
	if !ordinary(x) || math.Abs(x) >= 1 {
		if f == Asin {
			return math.Asin(x)
		}
		return math.Acos(x)
	}
	side := sum(1, x).mul(sum(1, -x)).sqrt()
	if f == Asin {
		return angle(wide{x, 0}, side)
	}
	return angle(side, wide{x, 0})
}
