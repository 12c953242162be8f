package boot

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func bzImage(payload []byte) []byte {
	header := make([]byte, 2*sector+8)
	header[setupSectorsAt] = 1
	copy(header[magicAt:], "HdrS")
	binary.LittleEndian.PutUint32(header[payloadOffsetAt:], 8)
	binary.LittleEndian.PutUint32(header[payloadLengthAt:], uint32(len(payload)+4))
	return append(append(header, payload...), "size"...)
}

func TestUnpackKernel(t *testing.T) {
	kernel := []byte("\x7fELF and the rest")
	packed := zstd.EncodeTo(nil, kernel)
	if got, err := unpackKernel(bzImage(packed)); err != nil || !bytes.Equal(got, kernel) {
		t.Errorf("got %q, %v", got, err)
	}
	for want, image := range map[string][]byte{
		"not an x86 kernel":   []byte("MZ"),
		"cut short":           bzImage(packed)[:2*sector+10],
		"neither zstd nor xz": bzImage([]byte("\x1f\x8b")),
		"unexpected EOF":      bzImage(packed[:len(packed)-6]),
	} {
		if _, err := unpackKernel(image); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAPackageWithoutAKernelIsRefused(t *testing.T) {
	if err := Extract(t.TempDir(), t.TempDir()); err == nil || !strings.Contains(err.Error(), "0 kernels") {
		t.Errorf("got %v", err)
	}
}
