package settings

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"reflect"
	"time"

	"github.com/rung/rung/cluster"
	"github.com/rung/rung/store/redisstore"
)

// Cluster is the settings that have a meaning only with Redis.
type Cluster struct {
	RedisURL         Password      `env:"RUNG_REDIS_URL"`
	RedisPassword    Password      `env:"RUNG_REDIS_PASSWORD"`
	SentinelPassword Password      `env:"RUNG_REDIS_SENTINEL_PASSWORD"`
	RedisCAFile      string        `env:"RUNG_REDIS_CA_FILE"`
	RedisCertFile    string        `env:"RUNG_REDIS_CERT_FILE"`
	RedisKeyFile     string        `env:"RUNG_REDIS_KEY_FILE"`
	RedisGrace       time.Duration `env:"RUNG_REDIS_GRACE"`
	Stateless        bool          `env:"RUNG_STATELESS"`
	ClusterKey       Secret        `env:"RUNG_CLUSTER_KEY"`
	PeerListen       Address       `env:"RUNG_PEER_LISTEN"`
	AdvertiseURL     string        `env:"RUNG_ADVERTISE_URL"`
}

// Clustered says whether the server keeps its state in Redis, and has peers.
func (c *Cluster) Clustered() bool { return c.RedisURL != "" }

// RedisOptions goes with RedisURL.
func (c *Cluster) RedisOptions() redisstore.Options {
	return redisstore.Options{
		Password: string(c.RedisPassword), SentinelPassword: string(c.SentinelPassword),
		CAFile: c.RedisCAFile, CertFile: c.RedisCertFile, KeyFile: c.RedisKeyFile,
	}
}

// checkAlone refuses what a server without Redis would have to ignore.
func (s *Server) checkAlone() (faults []error) {
	for field := range reflect.TypeFor[Cluster]().Fields() {
		if name := field.Tag.Get("env"); os.Getenv(name) != "" {
			faults = append(faults, fmt.Errorf("%s: it has no meaning without Redis; set RUNG_REDIS_URL too, or unset this", name))
		}
	}
	if len(s.Tiers) == 0 {
		faults = append(faults, errors.New("RUNG_TIERS: a server with no rung can only hand runs to peers; set RUNG_REDIS_URL, or list some rungs"))
	}
	return faults
}

func (s *Server) checkClustered() (faults []error) {
	const cure = "with Redis it must be set, the same on every node; make one with `openssl rand -hex 32`"
	if s.AdminKey == "" {
		faults = append(faults, errors.New("RUNG_ADMIN_KEY: "+cure))
	}
	switch s.ClusterKey {
	case "":
		return append(faults, errors.New("RUNG_CLUSTER_KEY: "+cure))
	case s.AdminKey, s.MetricsKey:
		return append(faults, errors.New("RUNG_CLUSTER_KEY: it must differ from the admin and metrics keys, which clients send in headers"))
	}
	return append(faults, cluster.CheckKey(string(s.ClusterKey)))
}

// fillNode names the node, and says where it listens for peers.
func (s *Server) fillNode() {
	if s.Node == "" {
		s.Node, _ = os.Hostname()
		if s.Clustered() {
			// No two servers on a host share a data folder, and each keeps its own across restarts.
			s.Node += fmt.Sprintf("-%.3x", sha256.Sum256([]byte(s.DataDir)))
		}
	}
	if s.Clustered() && s.PeerListen == "" {
		host, _, _ := net.SplitHostPort(string(s.Listen))
		s.PeerListen = Address(net.JoinHostPort(host, "0"))
	}
}
