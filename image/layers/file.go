package layers

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/rung/rung/tiers"
)

// A layer's file is its tar, a trailer, and a CRC-32C of both. Its modification time is its last use.
const (
	magic       = "layer-01"
	layerSuffix = ".layer"
	bufferBytes = 256 << 10
)

type trailer struct {
	Magic      [len(magic)]byte
	Made, Room int64
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Layer is an open one. It stays whole though its file is evicted or replaced.
type Layer struct {
	// Bytes is the room that it takes once unpacked. It is zero if the image has all the packages.
	Bytes int64
	Made  time.Time

	file     *os.File
	tarBytes int64
	holders  atomic.Int32
}

// MountOn gives a sandbox the layer.
func (l *Layer) MountOn(ctx context.Context, sandbox tiers.Outfitter) error {
	if l.Bytes == 0 {
		return nil
	}
	return sandbox.Mount(ctx, tiers.Layer{Tar: bufio.NewReaderSize(io.NewSectionReader(l.file, 0, l.tarBytes), bufferBytes), Bytes: l.Bytes})
}

// Close is called once by each who was given the layer.
func (l *Layer) Close() {
	if l.holders.Add(-1) == 0 {
		_ = l.file.Close()
	}
}

func (l *Layer) share() *Layer {
	l.holders.Add(1)
	return l
}

// open reads a layer through. It gives nil for one that is absent or damaged.
func open(path string) *Layer {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	l, err := verify(file)
	if err != nil {
		_ = file.Close()
		return nil
	}
	markUsed(path)
	return l
}

// markUsed may fail, and then the layer is only evicted sooner.
func markUsed(path string) { _ = os.Chtimes(path, time.Time{}, time.Now()) }

func verify(file *os.File) (*Layer, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	var end struct {
		Trailer trailer
		Sum     uint32
	}
	endBytes, sum := int64(binary.Size(end)), crc32.New(castagnoli)
	tarBytes := info.Size() - endBytes
	if err := binary.Read(io.NewSectionReader(file, max(tarBytes, 0), endBytes), binary.BigEndian, &end); err != nil {
		return nil, err
	}
	if _, err := io.CopyBuffer(sum, io.NewSectionReader(file, 0, info.Size()-crc32.Size), make([]byte, bufferBytes)); err != nil {
		return nil, err
	}
	if string(end.Trailer.Magic[:]) != magic || sum.Sum32() != end.Sum {
		return nil, errors.New("the layer is damaged")
	}
	l := &Layer{Bytes: end.Trailer.Room, Made: time.Unix(0, end.Trailer.Made), file: file, tarBytes: tarBytes}
	return l.share(), nil
}

// create builds a layer, and puts it at path once it is whole. Nothing is synced: after a power cut, verify finds the damage.
func create(ctx context.Context, path string, build Build) (_ *Layer, err error) {
	file, err := os.CreateTemp(filepath.Dir(path), "*.partial")
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_, _ = file.Close(), os.Remove(file.Name())
		}
	}()
	sum := crc32.New(castagnoli)
	out := bufio.NewWriterSize(io.MultiWriter(file, sum), bufferBytes)
	room, err := build(ctx, out)
	if err != nil {
		return nil, err
	}
	end := trailer{Magic: [len(magic)]byte([]byte(magic)), Made: time.Now().UnixNano(), Room: room}
	if err := errors.Join(binary.Write(out, binary.BigEndian, end), out.Flush(), binary.Write(file, binary.BigEndian, sum.Sum32())); err != nil {
		return nil, err
	}
	l, err := verify(file)
	if err != nil {
		return nil, err
	}
	markUsed(file.Name())
	if err := os.Rename(file.Name(), path); err != nil {
		return nil, err
	}
	return l, nil
}
