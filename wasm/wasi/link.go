package wasi

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"syscall"

	"github.com/tetratelabs/wazero"
	wazeroapi "github.com/tetratelabs/wazero/api"
)

// function is one WASI call. Its parameters are spelt i for i32 and I for i64.
type function struct {
	name, params string
	call         func(s *System, m memory, a []uint64) error
}

var functions = []function{
	{"args_get", "ii", func(s *System, m memory, a []uint64) error { return m.putStrings(a, s.args) }},
	{"args_sizes_get", "ii", func(s *System, m memory, a []uint64) error { return m.putSizes(a, s.args) }},
	{"environ_get", "ii", func(s *System, m memory, a []uint64) error { return m.putStrings(a, s.env) }},
	{"environ_sizes_get", "ii", func(s *System, m memory, a []uint64) error { return m.putSizes(a, s.env) }},
	{"clock_res_get", "ii", (*System).clockResolution},
	{"clock_time_get", "iIi", (*System).clockTime},
	{"poll_oneoff", "iiii", (*System).poll},
	{"random_get", "ii", func(_ *System, m memory, a []uint64) error { _, err := rand.Read(m.at(a[0], a[1])); return err }},
	{"sched_yield", "", func(*System, memory, []uint64) error { return nil }},

	{"fd_advise", "iIIi", advise},
	{"fd_datasync", "i", onDescriptor(nothing)},
	{"fd_sync", "i", onDescriptor(nothing)},
	{"fd_fdstat_set_rights", "iII", onDescriptor(nothing)},
	{"fd_allocate", "iII", onDescriptor(allocate)},
	{"fd_close", "i", onDescriptor(closeDescriptor)},
	{"fd_renumber", "ii", onDescriptor(renumber)},
	{"fd_fdstat_get", "ii", onDescriptor(describe)},
	{"fd_fdstat_set_flags", "ii", onDescriptor(setFlags)},
	{"fd_filestat_get", "ii", onDescriptor(statDescriptor)},
	{"fd_filestat_set_size", "iI", onDescriptor(truncate)},
	{"fd_filestat_set_times", "iIIi", onDescriptor(touchDescriptor)},
	{"fd_prestat_get", "ii", onDescriptor(describePreopen)},
	{"fd_prestat_dir_name", "iii", onDescriptor(namePreopen)},
	{"fd_read", "iiii", onDescriptor(read)},
	{"fd_write", "iiii", onDescriptor(write)},
	{"fd_pread", "iiiIi", onDescriptor(atOffset(read))},
	{"fd_pwrite", "iiiIi", onDescriptor(atOffset(write))},
	{"fd_seek", "iIii", onDescriptor(seek)},
	{"fd_tell", "ii", onDescriptor(tell)},
	{"fd_readdir", "iiiIi", onFolder(readDir)},

	{"path_open", "iiiiiIIii", onFolder(open)},
	{"path_create_directory", "iii", onFolder(mkdir)},
	{"path_remove_directory", "iii", onFolder(remove(true))},
	{"path_unlink_file", "iii", onFolder(remove(false))},
	{"path_rename", "iiiiii", onFolder(rename)},
	{"path_filestat_get", "iiiii", onFolder(statPath)},
	{"path_filestat_set_times", "iiiiIIi", onFolder(touchPath)},
	{"path_readlink", "iiiiii", onFolder(readLink)},

	{"path_link", "iiiiiii", lacking("hard links")},
	{"path_symlink", "iiiii", lacking("symbolic links")},
	{"proc_raise", "i", lacking("signals")},
	{"sock_accept", "iii", lacking("sockets")},
	{"sock_recv", "iiiiii", lacking("sockets")},
	{"sock_send", "iiiii", lacking("sockets")},
	{"sock_shutdown", "ii", lacking("sockets")},
}

func lacking(need string) func(*System, memory, []uint64) error {
	return func(s *System, _ memory, _ []uint64) error {
		s.lacks(need)
		return syscall.ENOSYS
	}
}

// Link offers the system's calls to every module in the runtime.
func (s *System) Link(ctx context.Context, runtime wazero.Runtime) error {
	i32 := []wazeroapi.ValueType{wazeroapi.ValueTypeI32}
	builder := runtime.NewHostModuleBuilder("wasi_snapshot_preview1")
	for _, f := range functions {
		params := make([]wazeroapi.ValueType, len(f.params))
		for i, letter := range f.params {
			params[i] = map[rune]wazeroapi.ValueType{'i': wazeroapi.ValueTypeI32, 'I': wazeroapi.ValueTypeI64}[letter]
		}
		call := func(_ context.Context, module wazeroapi.Module, stack []uint64) {
			for i := range len(f.params) {
				if f.params[i] == 'i' {
					stack[i] &= 1<<32 - 1 // The top half of an i32's slot is undefined.
				}
			}
			whole, _ := module.Memory().Read(0, module.Memory().Size())
			stack[0] = errno(f.call(s, whole, stack))
		}
		builder.NewFunctionBuilder().WithGoModuleFunction(wazeroapi.GoModuleFunc(call), params, i32).Export(f.name)
	}
	exit := func(_ context.Context, stack []uint64) { Abort(End{ExitCode: int(uint8(stack[0]))}) }
	builder.NewFunctionBuilder().WithGoFunction(wazeroapi.GoFunc(exit), i32, nil).Export("proc_exit")
	_, err := builder.Instantiate(ctx)
	return err
}

var errnos = map[error]uint64{
	syscall.EACCES: 2, syscall.EBADF: 8, syscall.EEXIST: 20, syscall.EINVAL: 28, syscall.EISDIR: 31,
	syscall.EMFILE: 33, syscall.ENAMETOOLONG: 37, syscall.ENOENT: 44, syscall.ENOSPC: 51, syscall.ENOSYS: 52,
	syscall.ENOTDIR: 54, syscall.ENOTEMPTY: 55, syscall.EPERM: 63, syscall.EROFS: 69, syscall.ESPIPE: 70, syscall.EXDEV: 75,
}

func errno(err error) uint64 {
	if err == nil {
		return 0
	}
	if number, ok := errnos[err]; ok {
		return number
	}
	return 29 // EIO
}

// memory is the guest's, for the length of one call.
type memory []byte

var (
	order    = binary.LittleEndian
	errFault = errors.New("a system call was given an address outside memory")
)

// at traps the guest if the range isn't inside its memory.
func (m memory) at(address, length uint64) []byte {
	if address+length > uint64(len(m)) {
		panic(errFault)
	}
	return m[address : address+length]
}

func (m memory) put32(address uint64, value int)    { order.PutUint32(m.at(address, 4), uint32(value)) }
func (m memory) put64(address uint64, value uint64) { order.PutUint64(m.at(address, 8), value) }

func (m memory) putSizes(a []uint64, list []string) error {
	size := 0
	for _, s := range list {
		size += len(s) + 1
	}
	m.put32(a[0], len(list))
	m.put32(a[1], size)
	return nil
}

func (m memory) putStrings(a []uint64, list []string) error {
	pointer, text := a[0], a[1]
	for _, s := range list {
		m.put32(pointer, int(text))
		pointer += 4
		text += uint64(copy(m.at(text, uint64(len(s)+1)), s+"\x00"))
	}
	return nil
}
