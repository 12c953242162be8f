package compact

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"runtime"
	"slices"
)

// File is what wazero caches of a compiled module: a magic word and a version,
// each function's offset, the code and its checksum, and tables that for an engine are empty.
type File struct {
	Code       Code
	head, tail []byte
}

// Parse reads a cache file.
func Parse(data []byte) (f File, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("wazero's cache file has an unknown layout")
		}
	}()
	order := binary.LittleEndian
	size := len("WAZEVO") + 1 + int(data[len("WAZEVO")]) + 4
	f.head, data = data[:size], data[size:]
	for range order.Uint32(f.head[size-4:]) {
		f.Code.Functions, data = append(f.Code.Functions, int(order.Uint64(data))), data[8:]
	}
	f.Code.Bytes = data[8:][:order.Uint64(data)]
	f.tail = data[8+len(f.Code.Bytes)+4:]
	return f, nil
}

// Bytes is the file's content.
func (f File) Bytes() []byte {
	order, data := binary.LittleEndian, slices.Clone(f.head)
	for _, offset := range f.Code.Functions {
		data = order.AppendUint64(data, uint64(offset))
	}
	data = append(order.AppendUint64(data, uint64(len(f.Code.Bytes))), f.Code.Bytes...)
	return append(order.AppendUint32(data, crc32.Checksum(f.Code.Bytes, crc32.MakeTable(crc32.Castagnoli))), f.tail...)
}

// Compacted returns a file whose code does the same. Its last function, which
// in an instrumented engine is the tick, is taken to be seldom called.
// After an error, wazero's own file must be used.
func (f File) Compacted() (_ File, err error) {
	switch {
	case runtime.GOARCH != "amd64":
		err = fmt.Errorf("%w: it is for %s", ErrUnknown, runtime.GOARCH)
	case slices.ContainsFunc(f.tail, func(b byte) bool { return b != 0 }):
		err = fmt.Errorf("%w: it comes with tables of its addresses", ErrUnknown)
	default:
		d, before := &decoder{}, f.Code
		if f.Code, err = rewrite(d, before); err == nil {
			err = compare(d, before, f.Code)
		}
	}
	return f, err
}
