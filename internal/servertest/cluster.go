package servertest

import (
	"testing"
	"time"

	"github.com/rung/rung/tiers/tiertest"
)

// InCluster is the settings that make a server a node of the cluster on a Redis, besides the admin key.
func InCluster(redisURL, node string) []string {
	return []string{
		"RUNG_NODE=" + node, "RUNG_REDIS_URL=" + redisURL, "RUNG_REDIS_GRACE=1h", "RUNG_DRAIN_TIMEOUT=5m",
		"RUNG_CLUSTER_KEY=cluster-0123456789abcdef0123456789abcdef",
	}
}

// Await returns once a condition holds, and ends the test if it never does.
func Await(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * tiertest.Patience); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never came to pass that " + what)
		}
	}
}
