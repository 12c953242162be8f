package rewrite

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/rung/rung/wasm/libm"
)

// MathsDescriptor, plus a libm.Function, is the descriptor for which a module
// calls fd_advise to have the host compute that function. The arguments' bits
// are the offset and the length, and the advice is the result's address.
const MathsDescriptor = 1<<32 - 64

// Delegate returns the module with the functions at these indices, and those
// exported under these names, replaced by calls to the host.
func Delegate(module []byte, indexed map[uint64]libm.Function, named map[string]libm.Function) (out []byte, err error) {
	if len(indexed)+len(named) == 0 {
		return module, nil
	}
	functions := map[uint64]libm.Function{}
	maps.Copy(functions, indexed)
	defer catch(&err)
	var imports []string
	return eachSection(module, func(id byte, r *reader) []byte {
		switch id {
		case importSection:
			imports = importNames(&reader{r.rest})
		case exportSection:
			exported := exportedFunctions(&reader{r.rest})
			for name, f := range named {
				index, ok := exported[name]
				if !ok {
					fail("it doesn't export %s", name)
				}
				functions[index] = f
			}
		case codeSection:
			advise := slices.Index(imports, "fd_advise")
			if advise < 0 {
				fail("it doesn't import fd_advise")
			}
			count := r.uint()
			code := binary.AppendUvarint(nil, count)
			for i := range count {
				body := r.vector()
				if f, ok := functions[uint64(len(imports))+i]; ok {
					body = delegation(f, uint64(advise))
				}
				code = appendVector(code, body)
			}
			return code
		}
		return r.rest
	}), nil
}

func importNames(r *reader) (names []string) {
	for range r.uint() {
		_, name := r.vector(), r.vector()
		if r.byte() != 0 {
			fail("it imports something other than functions")
		}
		r.uint()
		names = append(names, string(name))
	}
	return names
}

func exportedFunctions(r *reader) map[string]uint64 {
	indices := map[string]uint64{}
	for range r.uint() {
		if name, kind, index := r.vector(), r.byte(), r.uint(); kind == 0 {
			indices[string(name)] = index
		}
	}
	return indices
}

func delegation(f libm.Function, advise uint64) []byte {
	const localGet, toBits, loadFloat, minus64 = 0x20, 0xbd, 0x2b, 0x40
	second := []byte{opConst64, 0}
	if f.Binary() {
		second = []byte{localGet, 1, toBits}
	}
	belowStack := []byte{opGlobalGet, 0, opConst, 8, opSub}
	return slices.Concat(
		[]byte{0, opConst, minus64 + byte(f), localGet, 0, toBits}, second, belowStack, with(opCall, advise), []byte{opDrop},
		belowStack, []byte{loadFloat, 3, 0, opEnd})
}
