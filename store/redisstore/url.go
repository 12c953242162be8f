package redisstore

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"
)

// target is what a URL says.
type target struct {
	network, user, password, master string
	addrs                           []string
	db                              int
	tls                             bool
}

// parseURL never quotes its input, any part of which may be a misplaced password.
// net/url does, and can't read a list of hosts.
func parseURL(raw string) (target, error) {
	to := target{network: "tcp"}
	scheme, rest, _ := strings.Cut(strings.TrimSpace(raw), "://")
	scheme, sentinel := strings.CutSuffix(strings.ToLower(scheme), "+sentinel")
	if to.tls = scheme == "rediss"; !to.tls && scheme != "redis" && (scheme != "unix" || sentinel) {
		return to, errors.New("start it with redis://, rediss://, redis+sentinel://, rediss+sentinel:// or unix://")
	}
	if at := strings.LastIndex(rest, "@"); at >= 0 {
		user, password, _ := strings.Cut(rest[:at], ":")
		var userErr, passwordErr error
		to.user, userErr = url.PathUnescape(user)
		to.password, passwordErr = url.PathUnescape(password)
		if userErr != nil || passwordErr != nil {
			return to, errors.New("write a % in the user or password as %25, or use RUNG_REDIS_PASSWORD")
		}
		rest = rest[at+1:]
	}
	if strings.ContainsAny(rest, "?#") {
		return to, errors.New("it takes no options; passwords and certificates have variables of their own")
	}
	if scheme == "unix" {
		if to.network, to.addrs = "unix", []string{rest}; !strings.HasPrefix(rest, "/") {
			return to, errors.New("give the socket's whole path, as in unix:///run/redis/redis.sock")
		}
		return to, nil
	}
	hosts, path, _ := strings.Cut(rest, "/")
	port := "6379"
	if sentinel {
		port = "26379"
		if to.master, path, _ = strings.Cut(path, "/"); to.master == "" {
			return to, errors.New("name the master after the sentinels, as in redis+sentinel://a:26379,b:26379/mymaster")
		}
	} else if strings.Contains(hosts, ",") {
		return to, errors.New("only redis+sentinel:// takes several hosts; Redis Cluster isn't supported")
	}
	db, err := strconv.ParseUint(cmp.Or(path, "0"), 10, 31)
	if err != nil {
		return to, errors.New("the database must be a number, as in redis://host:6379/0")
	}
	to.db = int(db)
	for host := range strings.SplitSeq(hosts, ",") {
		u, err := url.Parse("//" + host)
		if err != nil || u.Hostname() == "" {
			return to, errors.New("give each server as host or host:port")
		}
		to.addrs = append(to.addrs, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port)))
	}
	return to, nil
}
