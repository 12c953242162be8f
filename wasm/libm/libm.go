// Package libm computes elementary functions to the nearest float64, as glibc
// all but always does. The Python engine's own are often one place out: its
// exp(1) isn't e. Each is worked in about 68 bits, and rounded once.
package libm

import "math"

// Function names one of the package's functions to a guest.
type Function uint8

// The functions. Those from Pow on take two arguments.
const (
	Exp Function = iota
	Log
	Log2
	Log10
	Sin
	Cos
	Tan
	Asin
	Acos
	Atan
	Pow
	Atan2
	Hypot
)

// Binary reports whether the function takes two arguments.
func (f Function) Binary() bool { return f >= Pow }

// Call applies the function, with C's results for special values. A function of one argument ignores y.
func (f Function) Call(x, y float64) float64 {
	switch f {
	case Exp:
		return exp(wide{x, 0})
	case Log, Log2, Log10:
		return logarithm(f, x)
	case Sin, Cos, Tan:
		return circular(f, x)
	case Asin, Acos:
		return arc(f, x)
	case Atan:
		return atan2(x, 1)
	case Pow:
		return pow(x, y)
	case Atan2:
		return atan2(x, y)
	case Hypot:
		return hypot(x, y)
	}
	return math.NaN()
}

// ordinary reports whether products of x and its like neither overflow nor lose their low half.
func ordinary(x float64) bool { return math.Abs(x) > 1e-100 && math.Abs(x) < 1e100 }

func hypot(x, y float64) float64 {
	if !ordinary(x) || !ordinary(y) {
		return math.Hypot(x, y)
	}
	return product(x, x).add(product(y, y)).sqrt().hi
}
