package main

import (
	"cmp"
	"errors"
	"fmt"
	"html"
	"math"
	"os"
	"slices"
	"strings"
)

// chart collects the figures that -chart draws. They are dots and not bars, as a logarithmic scale has no zero.
type chart struct {
	hardware, runtime string
	panels            []panel
}

// panel is one comparison, in one unit.
type panel struct {
	title string
	dots  []dot
}

type dot struct {
	name string
	quantity
}

// add takes Rung's figure first. It leaves out a panel that the scale has no place for.
func (c *chart) add(title string, dots ...dot) {
	if len(dots) > 0 && !slices.ContainsFunc(dots, func(d dot) bool { return d.value <= 0 }) {
		c.panels = append(c.panels, panel{title, dots})
	}
}

// The page shows through, so the colours are ones that can be read on white and on near black.
const (
	ink    = "#767d87"
	accent = "#2f7fe0"

	chartWidth, plotLeft, plotRight = 720, 215, 650
	lineHeight                      = 19
)

// drawing is an SVG's elements, down to y.
type drawing struct {
	strings.Builder
	y int
}

func (c *chart) save(path string) error {
	if len(c.panels) == 0 {
		return errors.New("-chart has nothing to draw; run some of the sections rate, peers and runsc")
	}
	return os.WriteFile(path, []byte(c.svg()), 0o644)
}

func (c *chart) svg() string {
	var d drawing
	for _, scale := range []struct{ unit, better string }{{"ms", "less is better"}, {"/s", "more is better"}} {
		panels := slices.DeleteFunc(slices.Clone(c.panels), func(p panel) bool { return p.dots[0].unit != scale.unit })
		if len(panels) > 0 {
			d.plot(panels, scale.unit, scale.better)
		}
	}
	d.text(0, `font-size="11"`, "Logarithmic scales. Rung's figures include HTTP, and no peer's do.")
	d.y += lineHeight - 4
	d.text(0, `font-size="11"`, strings.TrimSuffix(c.hardware+"; "+c.runtime, "; "))
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" `+
		`font-family="system-ui, sans-serif" font-size="13" fill="%s">`+"\n<title>Rung beside its peers</title>\n%s</svg>\n", chartWidth, d.y+8, ink, d.String())
}

// plot draws panels of one unit above their common scale, which spans whole powers of ten.
func (d *drawing) plot(panels []panel, unit, better string) {
	low, high := math.Inf(1), math.Inf(-1)
	for _, p := range panels {
		for _, dot := range p.dots {
			power := math.Floor(math.Log10(dot.value))
			low, high = min(low, power), max(high, power+1)
		}
	}
	x := func(power float64) float64 { return plotLeft + (plotRight-plotLeft)*(power-low)/(high-low) }
	for _, p := range panels {
		d.y += lineHeight + 5
		d.text(0, `font-weight="bold"`, p.title+": "+better)
		for power := low; power <= high; power++ {
			fmt.Fprintf(d, `<path d="M%.0f %dv%d" stroke="%s" opacity=".3"/>`+"\n", x(power), d.y+5, lineHeight*len(p.dots), ink)
		}
		for _, dot := range slices.SortedStableFunc(slices.Values(p.dots), func(a, b dot) int {
			if unit == "/s" {
				a, b = b, a
			}
			return cmp.Compare(a.value, b.value)
		}) {
			style := `fill="` + ink + `"`
			if dot == p.dots[0] {
				style = `fill="` + accent + `" font-weight="bold"`
			}
			d.y += lineHeight
			at := x(math.Log10(dot.value))
			d.text(plotLeft-10, style+` text-anchor="end"`, dot.name)
			fmt.Fprintf(d, `<path d="M%d %dH%.1f" stroke="%s" stroke-dasharray="1 3"/><circle cx="%.1[3]f" cy="%[2]d" r="4.5" %[5]s/>`+"\n", plotLeft, d.y-4, at, ink, style)
			d.text(at+9, style, dot.String())
		}
	}
	d.y += lineHeight
	for power := low; power <= high; power++ {
		d.text(x(power), `font-size="11" text-anchor="middle"`, quantity{math.Pow(10, power), unit}.String())
	}
	d.y += lineHeight
}

func (d *drawing) text(x float64, attributes, text string) {
	fmt.Fprintf(d, `<text x="%.0f" y="%d" %s>%s</text>`+"\n", x, d.y, attributes, html.EscapeString(text))
}
