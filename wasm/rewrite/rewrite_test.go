package rewrite

import (
	"context"
	"errors"
	"reflect"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
)

// sample exports spin, an endless loop, and push, which takes 16 bytes of a stack that starts at 48.
const sample = header +
	"\x01\x0b\x02\x60\x03\x7f\x7e\x7f\x01\x7f\x60\x00\x00" +
	"\x02\x14\x01\x01w\x0eclock_time_get\x00\x00" +
	"\x03\x03\x02\x01\x01" +
	"\x05\x03\x01\x00\x01" +
	"\x06\x06\x01\x7f\x01\x41\x30\x0b" +
	"\x07\x0f\x02\x04spin\x00\x01\x04push\x00\x02" +
	"\x0a\x13\x02\x07\x00\x03\x40\x0c\x00\x0b\x0b\x09\x00\x23\x00\x41\x10\x6b\x24\x00\x0b" +
	"\x0b\x08\x01\x00\x41\x05\x0b\x02hi"

func TestARewrittenModuleCanBeStoppedAndGuardsItsStack(t *testing.T) {
	out, data, err := Instrument([]byte(sample))
	if err != nil || !reflect.DeepEqual(data, []Segment{{5, []byte("hi")}}) {
		t.Fatal(data, err)
	}
	ctx, stop, ticks := t.Context(), errors.New("stop"), 0
	runtime := wazero.NewRuntime(ctx)
	defer func() { _ = runtime.Close(context.Background()) }()
	_, err = runtime.NewHostModuleBuilder("w").NewFunctionBuilder().WithFunc(func(clock uint32, _ uint64, _ uint32) uint32 {
		if ticks++; ticks == 3 && clock == TickClock {
			panic(stop)
		}
		return 0
	}).Export("clock_time_get").Instantiate(ctx)
	if err != nil {
		t.Fatal(err)
	}
	module, err := runtime.Instantiate(ctx, out)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := module.ExportedFunction("spin").Call(ctx); !errors.Is(err, stop) {
		t.Errorf("spin ended with %v", err)
	}
	module.ExportedGlobal(StackFloor).(api.MutableGlobal).Set(32)
	for _, fits := range []bool{true, false} {
		if _, err := module.ExportedFunction("push").Call(ctx); (err == nil) != fits {
			t.Errorf("with the stack at %d: %v", module.ExportedGlobal(StackPointer).Get(), err)
		}
	}
}

func FuzzInstrument(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte(sample[:len(sample)-20]))
	f.Fuzz(func(t *testing.T, module []byte) {
		if _, _, err := Instrument(module); err != nil && !errors.Is(err, ErrUnsupported) {
			t.Error(err)
		}
	})
}
