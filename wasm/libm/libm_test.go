package libm

import (
	"math"
	"math/rand/v2"
	"testing"
)

// Go works out constants exactly, so each of these is the nearest float64.
func TestKnownValuesAreTheNearest(t *testing.T) {
	for _, c := range []struct {
		f          Function
		x, y, want float64
	}{
		{Exp, 1, 0, math.E}, {Exp, -1, 0, 1 / math.E}, {Exp, 0.5, 0, math.SqrtE}, {Exp, 3, 0, math.E * math.E * math.E},
		{Log, 10, 0, math.Ln10}, {Log, 0x1p-1074, 0, -1074 * math.Ln2}, {Log, 1, 0, 0},
		{Log2, 10, 0, math.Ln10 / math.Ln2}, {Log2, 0x1p29, 0, 29}, {Log10, 1e15, 0, 15}, {Log10, 1e-3, 0, -3},
		{Sin, math.Pi, 0, quarter2 * 2}, {Cos, math.Pi, 0, -1}, {Tan, math.Pi / 2, 0, 1 / (quarter2 + quarter3)},
		{Asin, 0.5, 0, math.Pi / 6}, {Acos, -0.5, 0, 2 * math.Pi / 3}, {Atan, 1, 0, math.Pi / 4}, {Atan2, -2, -2, -3 * math.Pi / 4},
		{Pow, 10, 22, 1e22}, {Pow, 10, -300, 1e-300}, {Pow, -3, 5, -243}, {Pow, 2, 1.5, 2 * math.Sqrt2}, {Pow, 2, -1074, 0x1p-1074},
		{Hypot, 3, 4, 5}, {Hypot, 3, 3, 3 * math.Sqrt2},
	} {
		if got := c.f.Call(c.x, c.y); got != c.want {
			t.Errorf("function %d of %v, %v is %v, want %v", c.f, c.x, c.y, got, c.want)
		}
	}
}

func TestAnyArgumentsGiveAboutWhatGoDoes(t *testing.T) {
	unary := func(f func(float64) float64) func(x, y float64) float64 {
		return func(x, _ float64) float64 { return f(x) }
	}
	values := []float64{0, 1, 2, 3, 0.5, 1e-300, 1e-99, 1e99, 1e300, 700, 800, math.Inf(1), math.NaN()}
	random := rand.New(rand.NewPCG(1, 2))
	for range 60 {
		values = append(values, math.Exp(random.NormFloat64()*3))
	}
	for _, v := range values {
		values = append(values, -v)
	}
	for f, reference := range map[Function]func(x, y float64) float64{
		Exp: unary(math.Exp), Log: unary(math.Log), Log2: unary(math.Log2), Log10: unary(math.Log10),
		Sin: unary(math.Sin), Cos: unary(math.Cos), Tan: unary(math.Tan), Asin: unary(math.Asin), Acos: unary(math.Acos),
		Atan: unary(math.Atan), Pow: math.Pow, Hypot: math.Hypot,
		Atan2: func(y, x float64) float64 { return math.Copysign(math.Atan2(y, x), y) },
	} {
		for _, x := range values {
			for _, y := range values {
				got, want := f.Call(x, y), reference(x, y)
				near := got == want || !math.IsInf(want, 0) && math.Abs(got-want) <= 1e-11*math.Abs(want)+1e-320
				if math.IsNaN(got) != math.IsNaN(want) || !math.IsNaN(got) && (!near || math.Signbit(got) != math.Signbit(want)) {
					t.Fatalf("function %d of %v, %v is %v, want %v", f, x, y, got, want)
				}
			}
		}
	}
}
