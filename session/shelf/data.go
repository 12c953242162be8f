package shelf

import (
	"bufio"
	"crypto/rand"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"regexp"
)

const (
	dataSuffix = ".data"
	// A file this large gets a data file to itself. Smaller ones share one, up to sharedBytes.
	aloneBytes  = 1 << 20
	sharedBytes = 16 << 20
)

var dataName = regexp.MustCompile(`^[A-Z2-7]+\.data$`)

// dataWriter fills new data files.
type dataWriter struct {
	dir  string
	file *os.File
	out  *bufio.Writer
	size int64
	sum  uint32
}

// add stores a file's content. After an error from content, others can still be added.
func (w *dataWriter) add(content io.Reader, size int64, buffer []byte) (location, error) {
	if w.file != nil && w.size+size > sharedBytes {
		if err := w.close(); err != nil {
			return location{}, err
		}
	}
	if w.file == nil {
		file, err := os.OpenFile(filepath.Join(w.dir, rand.Text()+dataSuffix), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return location{}, err
		}
		w.file, w.out, w.size = file, bufio.NewWriterSize(file, 64<<10), 0
	}
	at := location{Data: filepath.Base(w.file.Name()), Offset: w.size}
	w.sum = 0
	n, err := io.CopyBuffer(w, io.LimitReader(content, size), buffer)
	if err == nil && n < size {
		err = io.ErrUnexpectedEOF
	}
	at.Sum = w.sum
	return at, err
}

func (w *dataWriter) Write(p []byte) (int, error) {
	w.size, w.sum = w.size+int64(len(p)), crc32.Update(w.sum, castagnoli, p)
	return w.out.Write(p)
}

// close returns once what was added is on the disk.
func (w *dataWriter) close() error {
	file := w.file
	if w.file = nil; file == nil {
		return nil
	}
	return errors.Join(w.out.Flush(), file.Sync(), file.Close())
}

// dataReader reads one file's content after another's, and keeps their data file open between them.
type dataReader struct {
	dir  string
	file *os.File

	item    item
	read    int64
	sum     uint32
	damaged bool
}

func (r *dataReader) seek(i item) {
	if r.file == nil || filepath.Base(r.file.Name()) != i.Data {
		r.close()
		r.file, _ = os.Open(filepath.Join(r.dir, i.Data)) // Read fails for want of it.
	}
	r.item, r.read, r.sum, r.damaged = i, 0, 0, false
}

// Read gives io.EOF only after content that is whole and has its checksum.
func (r *dataReader) Read(p []byte) (n int, err error) {
	if p = p[:min(int64(len(p)), r.item.Size-r.read)]; len(p) > 0 {
		n, err = r.file.ReadAt(p, r.item.Offset+r.read)
	}
	r.read, r.sum = r.read+int64(n), crc32.Update(r.sum, castagnoli, p[:n])
	switch {
	case err != nil || r.read == r.item.Size && r.sum != r.item.Sum:
		r.damaged = true
		return 0, ErrDamaged
	case r.read == r.item.Size:
		return n, io.EOF
	}
	return n, nil
}

func (r *dataReader) close() {
	if r.file != nil {
		r.file.Close()
	}
}
