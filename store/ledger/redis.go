package ledger

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	prefix         = "rung:ledger:"
	formatKey      = prefix + "format"
	recallsChannel = prefix + "recalls"

	// accountsPerScript keeps any one script from holding Redis up.
	accountsPerScript = 100
	figuresPerGrant   = 5
)

var (
	//go:embed lua/format.lua
	formatSource string
	//go:embed lua/lease.lua
	leaseSource string

	checkScript = newScript("return 1")
	leaseScript = newScript(leaseSource)
)

func newScript(source string) *redis.Script { return redis.NewScript(formatSource + source) }

// Redis is the Ledger that a cluster shares. Its leases run on Redis's clock.
type Redis struct{ client redis.UniversalClient }

// NewRedis makes no call. The client stays the caller's to close.
func NewRedis(client redis.UniversalClient) *Redis { return &Redis{client: client} }

func (r *Redis) run(ctx context.Context, script *redis.Script, keys []string, args ...any) *redis.Cmd {
	cmd := script.Run(ctx, r.client, append([]string{formatKey}, keys...), append([]any{Format}, args...)...)
	if err := cmd.Err(); err != nil {
		if _, found, ok := strings.Cut(err.Error(), "RUNGFORMAT "); ok {
			err = formatError(found)
		}
		cmd.SetErr(inRedis(err))
	}
	return cmd
}

func inRedis(err error) error { return fmt.Errorf("the ledger in Redis: %w", err) }

// Check implements Ledger.
func (r *Redis) Check(ctx context.Context) error { return r.run(ctx, checkScript, nil).Err() }

// Close implements Ledger.
func (r *Redis) Close() error { return nil }

// Lease implements Ledger.
func (r *Redis) Lease(ctx context.Context, lease Lease) (Leased, error) {
	leased := Leased{Known: true}
	if len(lease.Accounts) == 0 {
		err := r.leaseSome(ctx, &lease, nil, &leased)
		return leased, err
	}
	for accounts := range slices.Chunk(lease.Accounts, accountsPerScript) {
		if err := r.leaseSome(ctx, &lease, accounts, &leased); err != nil {
			return Leased{}, err
		}
	}
	return leased, nil
}

func (r *Redis) leaseSome(ctx context.Context, lease *Lease, accounts []Account, into *Leased) error {
	keys := []string{prefix + "holders"}
	args := []any{recallsChannel, lease.Holder, lease.Seq, lease.TTL.Milliseconds()}
	claims := 0
	for _, account := range accounts {
		keys, args = append(keys, prefix+"quota:"+account.Name), append(args, account.Name, len(account.Claims))
		for _, c := range account.Claims {
			args, claims = append(args, c.Counter, c.Limit, c.Used, c.Need, c.Want, c.Keep, c.Life.Milliseconds()), claims+1
		}
	}
	f, err := r.run(ctx, leaseScript, keys, args...).Int64Slice()
	if err != nil {
		return err
	}
	if len(f) != 2+claims*figuresPerGrant {
		return inRedis(fmt.Errorf("%d claims were answered with %d figures", claims, len(f)))
	}
	into.Holders, into.Known, f = int(f[0]), into.Known && f[1] == 1, f[2:]
	for _, account := range accounts {
		grants := make([]Grant, len(account.Claims))
		for i := range grants {
			grants[i] = Grant{Held: f[0], OthersUsed: f[1], OthersHeld: f[2], Age: time.Duration(f[3]) * time.Millisecond, Recalled: f[4] == 1}
			f = f[figuresPerGrant:]
		}
		into.Grants = append(into.Grants, grants)
	}
	return nil
}

// Recalls implements Ledger. The client subscribes again by itself after a break.
func (r *Redis) Recalls(ctx context.Context, recall func(holder, account, counter string)) {
	subscription := r.client.Subscribe(ctx, recallsChannel)
	defer subscription.Close()
	context.AfterFunc(ctx, func() { _ = subscription.Close() })
	for message := range subscription.Channel() {
		if parts := strings.SplitN(message.Payload, " ", 3); len(parts) == 3 {
			recall(parts[0], parts[2], parts[1])
		}
	}
}
