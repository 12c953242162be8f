package cluster

import (
	"strings"
	"testing"
)

func TestAPeersAPIIsAmongItsListeners(t *testing.T) {
	for bound, want := range map[string]string{
		"":               "peer.test:9000",
		"[::]:8080":      "peer.test:9000 peer.test:8080",
		"127.0.0.1:8080": "peer.test:9000 peer.test:8080",
		"10.0.0.7:8080":  "peer.test:9000 peer.test:8080 10.0.0.7:8080",
	} {
		r := record{URL: "https://peer.test:9000", API: bound}
		if got := strings.Join(r.listeners(), " "); got != want {
			t.Errorf("%q gave %s", bound, got)
		}
	}
}
