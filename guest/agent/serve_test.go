package agent

import (
	"net"
	"strings"
	"testing"

	"github.com/rung/rung/guest/protocol"
)

func TestTheAgentRefusesToRunOnAHost(t *testing.T) {
	if err := Serve(Options{}); err == nil || !strings.Contains(err.Error(), "PID 1") {
		t.Errorf("got %v", err)
	}
}

// A serial port shows the agent no end of a connection: the next host's bytes simply follow the last one's.
func TestANewHostIsHeardAfterOneWasCutOff(t *testing.T) {
	host, line := net.Pipe()
	defer host.Close()
	go new(agent).converse(line)
	in, out := protocol.NewReader(host), protocol.NewWriter(host)
	for call, c := range []struct {
		version int
		want    protocol.Kind
	}{{protocol.Version, protocol.KindDone}, {protocol.Version + 1, protocol.KindFailed}, {protocol.Version, protocol.KindDone}} {
		out.Frame(protocol.Frame{Call: 99, Kind: protocol.KindExec, More: true, Payload: []byte(`{"Lang`)})
		_ = out.Flush()
		_, _ = host.Write([]byte("\xc0\x06half a frame"))
		out.JSON(uint64(call), protocol.KindHello, protocol.Hello{Version: c.version})
		_ = out.Flush()
		if got, err := in.Next(); err != nil || got.Call != uint64(call) || got.Kind != c.want {
			t.Fatalf("hello %d: got %+v, %v", call, got, err)
		}
	}
}
