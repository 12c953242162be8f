package redisstore

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// dialPatience bounds the first exchange with Redis.
const dialPatience = 15 * time.Second

// go-redis has one logger for the process, which prints a line for every failed
// dial. Its errors reach their callers anyway, who log an outage once.
func init() { logging.Disable() }

// Options holds what a URL can't, or shouldn't.
type Options struct {
	// Password replaces the URL's.
	Password string
	// SentinelPassword is the sentinels' own, if they have one.
	SentinelPassword string
	// CAFile holds, as PEM, the authorities to trust instead of the system's.
	CAFile string
	// CertFile and KeyFile are the certificate to show to a Redis that asks for one.
	CertFile, KeyFile string
}

// Dial connects to Redis and checks that it answers. The client is the caller's
// to close, and heeds the deadlines of contexts. No error holds a password.
//
//	redis[s]://[[user]:password@]host[:port][/db]
//	redis[s]+sentinel://[[user]:password@]host[:port][,host[:port]...]/master[/db]
//	unix://[[user]:password@]/path
func Dial(ctx context.Context, url string, o Options) (redis.UniversalClient, error) {
	to, err := parseURL(url)
	if err != nil {
		return nil, fmt.Errorf("RUNG_REDIS_URL: %w", err)
	}
	config, err := o.tlsConfig(to.tls)
	if err != nil {
		return nil, err
	}
	options := &redis.UniversalOptions{
		Addrs: to.addrs, MasterName: to.master, DB: to.db, TLSConfig: config,
		Username: to.user, Password: cmp.Or(o.Password, to.password), SentinelPassword: o.SentinelPassword,
		// Each command is retried already, so retrying its dials too would only delay a refusal.
		ContextTimeoutEnabled: true, DialerRetries: 1,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
	var client *redis.Client
	if to.master != "" {
		client = redis.NewFailoverClient(options.Failover())
	} else {
		simple := options.Simple()
		simple.Network = to.network
		client = redis.NewClient(simple)
	}
	ctx, cancel := context.WithTimeout(ctx, dialPatience)
	defer cancel()
	if err := client.Ping(ctx).Err(); err != nil {
		client.Close()
		// A server that doesn't know a command repeats its arguments, the password among them.
		cause := err.Error()
		for _, secret := range []string{options.Password, o.SentinelPassword} {
			if secret != "" {
				cause = strings.ReplaceAll(cause, secret, "***")
			}
		}
		return nil, fmt.Errorf("connect to Redis at %s: %s; %s", strings.Join(to.addrs, ","), cause, cure(to, cause))
	}
	return client, nil
}

// cure goes by the error's text, since go-redis flattens what the sentinels gave.
func cure(to target, cause string) string {
	denied := strings.Contains(cause, "NOAUTH") || strings.Contains(cause, "WRONGPASS") || strings.Contains(cause, "AUTH <password>")
	switch {
	case denied && strings.Contains(cause, "sentinel"):
		return "check RUNG_REDIS_SENTINEL_PASSWORD"
	case denied:
		return "check the user and password in RUNG_REDIS_URL, or RUNG_REDIS_PASSWORD"
	case strings.Contains(cause, "x509:"):
		return "name the host as its certificate does, and give a private authority in RUNG_REDIS_CA_FILE"
	case to.master != "":
		return fmt.Sprintf("check that the sentinels are running, and watch a master named %q", to.master)
	case to.tls:
		return "check that it is running with TLS on that port, and whether it wants RUNG_REDIS_CERT_FILE and RUNG_REDIS_KEY_FILE"
	}
	return "check that it is running, and use rediss:// if it wants TLS"
}

func (o Options) tlsConfig(wanted bool) (*tls.Config, error) {
	if !wanted {
		if o.CAFile+o.CertFile+o.KeyFile != "" {
			return nil, errors.New("certificates are set for Redis, but RUNG_REDIS_URL doesn't use TLS; start it with rediss")
		}
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if o.CAFile != "" {
		pem, err := os.ReadFile(o.CAFile)
		if err != nil {
			return nil, fmt.Errorf("RUNG_REDIS_CA_FILE: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("RUNG_REDIS_CA_FILE: %s holds no certificate; give a PEM file", o.CAFile)
		}
	}
	if o.CertFile+o.KeyFile != "" {
		pair, err := tls.LoadX509KeyPair(o.CertFile, o.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("RUNG_REDIS_CERT_FILE and RUNG_REDIS_KEY_FILE must be a PEM certificate and its key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
