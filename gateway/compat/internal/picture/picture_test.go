package picture

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
)

func noise(t *testing.T, width, height int, encode func(io.Writer, image.Image) error) []byte {
	img := image.NewGray(image.Rect(0, 0, width, height))
	_, _ = rand.NewChaCha8([32]byte{}).Read(img.Pix)
	var out bytes.Buffer
	if err := encode(&out, img); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func asJPEG(w io.Writer, img image.Image) error { return jpeg.Encode(w, img, nil) }
func asGIF(w io.Writer, img image.Image) error  { return gif.Encode(w, img, nil) }

// claiming is a PNG whose header states this size.
func claiming(t *testing.T, width, height uint32) []byte {
	data := noise(t, 1, 1, png.Encode)
	binary.BigEndian.PutUint32(data[16:], width)
	binary.BigEndian.PutUint32(data[20:], height)
	binary.BigEndian.PutUint32(data[29:], crc32.ChecksumIEEE(data[12:29]))
	return data
}

func TestAPictureIsChangedNoMoreThanItMust(t *testing.T) {
	const maxBytes = 40 << 10
	for name, c := range map[string]struct {
		data         []byte
		onlyPNG      bool
		format       string
		same, shrunk bool
	}{
		"small":        {noise(t, 300, 20, png.Encode), true, "png", true, false},
		"a JPEG":       {noise(t, 30, 20, asJPEG), false, "jpeg", true, false},
		"JPEG to PNG":  {noise(t, 30, 20, asJPEG), true, "png", false, false},
		"a GIF":        {noise(t, 30, 20, asGIF), false, "png", false, false},
		"thin":         {noise(t, 5000, 1, png.Encode), true, "png", false, true},
		"heavy":        {noise(t, 300, 300, png.Encode), true, "png", false, true},
		"heavy, lossy": {noise(t, 210, 210, png.Encode), false, "jpeg", false, false},
	} {
		got, err := (&Fitter{MaxSide: 300, OnlyPNG: c.onlyPNG}).Fit(t.Context(), c.data, maxBytes)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		img, format, err := image.Decode(bytes.NewReader(got.Data))
		if err != nil || format != c.format || got.MIME != "image/"+format || longSide(img) > 300 || len(got.Data) > maxBytes ||
			bytes.Equal(got.Data, c.data) != c.same || got.Shrunk != c.shrunk {
			t.Errorf("%s gave %d bytes of %s, shrunk %v, %v", name, len(got.Data), got.MIME, got.Shrunk, err)
		}
	}
}

func TestWhatWouldCostTooMuchIsRefused(t *testing.T) {
	whole := noise(t, 200, 200, png.Encode)
	for want, data := range map[string][]byte{
		"5001 by 5000 pixels": claiming(t, 5001, 5000),
		"scans":               append(noise(t, 8, 8, asJPEG), strings.Repeat("\xff\xda", maxScans)...),
		"valid":               whole[:len(whole)/2],
		"no room":             whole,
	} {
		if _, err := (&Fitter{MaxSide: 300}).Fit(t.Context(), data, 100); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
	var fitter Fitter
	for i := range 5 {
		if err := fitter.admit(claiming(t, 5000, 5000)); (err == nil) != (i < 4) {
			t.Errorf("large picture %d gave %v", i, err)
		}
	}
}
