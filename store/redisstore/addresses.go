package redisstore

import (
	"context"
	"net"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

// sentinelPatience bounds the questions to one sentinel.
const sentinelPatience = 2 * time.Second

// Addresses lists host:port of every server behind a URL that Dial takes: those
// that it names, and the master, replicas and sentinels that those know of.
// whole is false if no sentinel answered.
func Addresses(ctx context.Context, url string, o Options) (addresses []string, whole bool) {
	to, err := parseURL(url)
	if err != nil || to.network != "tcp" {
		return nil, err == nil
	}
	config, err := o.tlsConfig(to.tls)
	if to.master == "" || err != nil {
		return to.addrs, err == nil
	}
	for _, address := range to.addrs {
		sentinel := redis.NewSentinelClient(&redis.Options{
			Addr: address, Password: o.SentinelPassword, TLSConfig: config, ContextTimeoutEnabled: true, DialerRetries: 1, MaxRetries: -1,
		})
		known, err := watchedBy(ctx, sentinel, to.master)
		_ = sentinel.Close()
		if err == nil {
			return slices.Concat(to.addrs, known), true
		}
	}
	return to.addrs, false
}

func watchedBy(ctx context.Context, sentinel *redis.SentinelClient, name string) (addresses []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, sentinelPatience)
	defer cancel()
	master, err := sentinel.Master(ctx, name).Result()
	if err != nil {
		return nil, err
	}
	replicas, err := sentinel.Replicas(ctx, name).Result()
	if err != nil {
		return nil, err
	}
	others, err := sentinel.Sentinels(ctx, name).Result()
	for _, server := range slices.Concat([]map[string]string{master}, replicas, others) {
		addresses = append(addresses, net.JoinHostPort(server["ip"], server["port"]))
	}
	return addresses, err
}
