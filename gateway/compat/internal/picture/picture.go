// Package picture fits a guest's pictures into a reply, within bounds on the memory and time that takes.
package picture

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	_ "image/gif" // For image.Decode, which gives the first frame.
	"image/jpeg"
	"image/png"
	"math"

	"golang.org/x/image/draw"
)

const (
	// MaxBytes bounds a picture's file.
	MaxBytes = 32 << 20
	// maxPixels holds a figure of 20 by 12 inches at 300 dpi.
	maxPixels = 25_000_000
	// maxSpent bounds the pixels that one Fitter decodes.
	maxSpent = 4 * maxPixels
	// maxScans is thrice what encoders write. Each scan of a JPEG, however short, is a pass over all its pixels.
	maxScans = 32
	// minSide is the size below which a picture shows nothing.
	minSide = 64
)

// slots bound the process's memory for pictures.
var slots = make(chan struct{}, 2)

// ErrFormat is the error for what is no picture.
var ErrFormat = errors.New("it isn't a valid PNG, JPEG or GIF")

// Picture is a PNG or a JPEG.
type Picture struct {
	Data []byte
	MIME string
	// Shrunk is true if it has fewer pixels than it came with.
	Shrunk bool
}

// Fitter fits the pictures of one reply.
type Fitter struct {
	// MaxSide bounds the width and the height.
	MaxSide int
	OnlyPNG bool

	spent int
}

// Is reports whether data starts as a picture does.
func Is(data []byte) bool {
	for _, magic := range []string{"\x89PNG\r\n", "\xff\xd8\xff", "GIF87a", "GIF89a"} {
		if bytes.HasPrefix(data, []byte(magic)) {
			return true
		}
	}
	return false
}

// Fit gives a picture of at most maxBytes: the same one, if that will do. Even
// then it is decoded, since a broken one makes a model's API refuse the whole
// conversation. An error says why to the caller's user.
func (f *Fitter) Fit(ctx context.Context, data []byte, maxBytes int) (Picture, error) {
	if err := f.admit(data); err != nil {
		return Picture{}, err
	}
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
	case <-ctx.Done():
		return Picture{}, ctx.Err()
	}
	img, format, err := image.Decode(bytes.NewReader(data))
	if err != nil || img.Bounds().Empty() {
		return Picture{}, ErrFormat
	}
	original := longSide(img)
	if len(data) <= maxBytes && original <= f.MaxSide && (format == "png" || format == "jpeg" && !f.OnlyPNG) {
		return Picture{Data: data, MIME: "image/" + format}, nil
	}
	for side := min(original, f.MaxSide); ctx.Err() == nil; {
		img = shrink(img, side)
		fitted, err := f.encode(img, maxBytes)
		if fitted.Shrunk = side < original; err != nil || len(fitted.Data) <= maxBytes {
			return fitted, err
		}
		if side = int(0.9 * float64(side) * math.Sqrt(float64(maxBytes)/float64(len(fitted.Data)))); side < minSide {
			return Picture{}, errors.New("the reply has no room for it")
		}
	}
	return Picture{}, ctx.Err()
}

// admit judges a picture by its header, before any memory is spent on it.
func (f *Fitter) admit(data []byte) error {
	if len(data) > MaxBytes {
		return fmt.Errorf("it is over %d MiB; make it smaller", MaxBytes>>20)
	}
	config, format, err := image.DecodeConfig(bytes.NewReader(data))
	switch {
	case err != nil || config.Width <= 0 || config.Height <= 0:
		return ErrFormat
	case config.Width > maxPixels/config.Height:
		return fmt.Errorf("it has %d by %d pixels, over %d million; make it smaller", config.Width, config.Height, maxPixels/1_000_000)
	case format == "jpeg" && bytes.Count(data, []byte("\xff\xda")) > maxScans:
		return fmt.Errorf("it is a JPEG of over %d scans; save it as a PNG", maxScans)
	}
	if f.spent += config.Width * config.Height; f.spent > maxSpent {
		return fmt.Errorf("the pictures have over %d million pixels in all; show fewer, or smaller ones", maxSpent/1_000_000)
	}
	return nil
}

// encode prefers PNG, which keeps a chart's lines and text sharp.
func (f *Fitter) encode(img image.Image, maxBytes int) (Picture, error) {
	var out bytes.Buffer
	if err := png.Encode(&out, img); err != nil || out.Len() <= maxBytes || f.OnlyPNG {
		return Picture{Data: out.Bytes(), MIME: "image/png"}, err
	}
	// JPEG would make what is transparent black.
	flat := image.NewRGBA(img.Bounds())
	draw.Draw(flat, flat.Rect, image.White, image.Point{}, draw.Src)
	draw.Draw(flat, flat.Rect, img, flat.Rect.Min, draw.Over)
	out.Reset()
	err := jpeg.Encode(&out, flat, &jpeg.Options{Quality: 85})
	return Picture{Data: out.Bytes(), MIME: "image/jpeg"}, err
}

func longSide(img image.Image) int { return max(img.Bounds().Dx(), img.Bounds().Dy()) }

// shrink at most halves in a step, so that no thin line is skipped. A scaler
// that did it in one would need many times the picture's memory.
func shrink(img image.Image, side int) image.Image {
	for from := longSide(img); from > side; from = longSide(img) {
		to, size := max(side, from/2), img.Bounds().Size()
		smaller := image.NewRGBA(image.Rect(0, 0, max(1, size.X*to/from), max(1, size.Y*to/from)))
		draw.ApproxBiLinear.Scale(smaller, smaller.Rect, img, img.Bounds(), draw.Src, nil)
		img = smaller
	}
	return img
}
