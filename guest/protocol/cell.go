package protocol

import (
	"bufio"
	"io"
	"sync"
)

// CellOp says what a stream of ServiceCell asks for.
type CellOp string

// What can be asked of a kept sandbox's interpreters.
const (
	// OpKeep makes the sandbox a session's, under the request's Limits.
	OpKeep CellOp = "keep"
	// OpRun runs a cell.
	OpRun CellOp = "run"
	// OpDrop ends the interpreter.
	OpDrop CellOp = "drop"
	// OpRelieve kills the process that holds most memory.
	OpRelieve CellOp = "relieve"
)

// Cell opens a stream of ServiceCell, as a message of KindExec. The stream
// carries frames of call 0, and those of OpRun are an execution's.
type Cell struct {
	Op CellOp
	Exec
	Interpreter string
	// Dir is a folder of the guest, where a new interpreter starts.
	Dir string
}

var buffers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, maxStuffed) }}

// BorrowReader is NewReader for a stream that is often over sooner than its buffer could be made.
func BorrowReader(r io.Reader) (in *Reader, release func()) {
	buffer := buffers.Get().(*bufio.Reader)
	buffer.Reset(r)
	return &Reader{buffer}, func() {
		buffer.Reset(nil)
		buffers.Put(buffer)
	}
}
