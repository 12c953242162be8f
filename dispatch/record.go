package dispatch

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"log/slog"
	"math"
	"time"
	"unsafe"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tenants"
)

// charge notes an attempt. One that was stopped, with no CPU time to show, is charged its wall time.
func (r *run) charge(tier api.Tier, reply *api.RunReply, took time.Duration) {
	attempt := api.Attempt{Tier: tier, CPU: took, Wall: took}
	if reply != nil {
		attempt.CPU, attempt.Wall = duration(reply.Usage.CPUMS), duration(reply.Usage.RunMS)
		if attempt.CPU == 0 && reply.Status != api.StatusOK && reply.Status != api.StatusError {
			attempt.CPU = attempt.Wall
		}
	}
	r.attempts = append(r.attempts, attempt)
}

func duration(ms float64) time.Duration { return time.Duration(math.Round(ms*1000)) * time.Microsecond }

// record tells the audit trail, the observer and the log of a run that has ended or was refused.
func (r *run) record(ctx context.Context, req Request, began time.Time, reply *api.RunReply, err error) {
	record := r.describe(req, began, reply)
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		record.Outcome, record.Detail = string(refusal.Code), r.detail(refusal)
	} else if err != nil && errors.Is(err, ctx.Err()) {
		record.Outcome = string(api.StatusCancelled)
	}
	if r.audit != nil && r.worthKeeping(record) {
		// A conversion would copy the code, which can be megabytes.
		sum := sha256.Sum256(unsafe.Slice(unsafe.StringData(req.Body.Code), len(req.Body.Code)))
		record.CodeSHA256 = hex.EncodeToString(sum[:])
		r.audit.Record(*record)
	}
	if r.observe != nil {
		r.observe(record)
	}
	level := slog.LevelDebug
	if record.Override || record.Route.StandIn != "" && record.Session == "" {
		level = slog.LevelInfo
	}
	if r.log.Enabled(ctx, level) {
		r.log.LogAttrs(ctx, level, "run",
			slog.String("id", record.ID), slog.String("tenant", record.Tenant), slog.String("key", record.Key),
			slog.String("user", record.User), slog.Int("score", record.Route.Score), slog.String("tier", string(record.Tier)),
			slog.String("climbed_from", string(record.Route.ClimbedFrom)), slog.String("stand_in", string(record.Route.StandIn)),
			slog.Bool("override", record.Override), slog.String("outcome", record.Outcome))
	}
}

// describe takes from the request only what has been validated, and the user's name.
func (r *run) describe(req Request, began time.Time, reply *api.RunReply) *api.AuditRecord {
	now := time.Now()
	record := &api.AuditRecord{
		Time: now, Kind: api.AuditRun, ID: req.ID, Node: r.node, Outcome: string(api.CodeInternal),
		Tenant: req.Caller.Tenant.Name, Key: req.Caller.Key.ID, User: label(req.Body.User), Session: ownSession(req.Caller, req.Body.Session),
		Protocol: req.Protocol, Pin: r.pin, Override: r.override, Tier: r.tier, Route: r.route,
		Usage: api.Usage{QueueMS: milliseconds(r.queued)}, TotalMS: milliseconds(now.Sub(began)),
	}
	if r.program != nil || reply != nil {
		record.Language, record.Image = r.body.Language, r.body.Image
	}
	if reply != nil {
		record.Outcome, record.ExitCode, record.Route, record.Usage = string(reply.Status), reply.ExitCode, reply.Route, reply.Usage
		record.Secrets, record.Denied = r.secrets, reply.Denied
	} else if len(r.attempts) > 0 {
		// A program that breaks its sandbox has no reply, and mustn't clear its record that way.
		if record.Secrets = r.secrets; r.gate != nil {
			record.Denied = r.gate.Denials()
		}
	}
	var cpu time.Duration
	for _, attempt := range r.attempts {
		cpu += attempt.CPU
	}
	record.Usage.CPUMS, record.Route.Reasons = milliseconds(cpu), plainReasons(record.Route.Reasons)
	return record
}

// worthKeeping thins out the refusals for quota, which cost their sender nothing.
func (d *Dispatcher) worthKeeping(record *api.AuditRecord) bool {
	overQuota := record.Outcome == string(api.CodeRateLimited) || record.Outcome == string(api.CodeQuotaExceeded)
	return !overQuota || d.refusals.Keep(record.Tenant, record, record.Time)
}

func label(text string) string { return text[:min(len(text), maxLabelBytes)] }

// ownSession is id if that is one of the caller's, since anything can be pasted in its place.
func ownSession(caller *tenants.Caller, id string) string {
	if id == "" {
		return ""
	}
	if _, ok := homeOf(caller, id); !ok {
		return ""
	}
	return id
}

// plainRefusal is a refusal's message, or "" for the many that can quote the request.
func plainRefusal(refusal *api.Error) string {
	switch refusal.Code {
	case api.CodeRateLimited, api.CodeQuotaExceeded, api.CodeTierNotAllowed, api.CodeUnauthorized, api.CodeSessionUnavailable:
		return refusal.Message
	}
	return ""
}

// detail says what can be kept of a refusal.
func (r *run) detail(refusal *api.Error) string {
	if plain := plainRefusal(refusal); plain != "" || r.need == "" {
		return plain
	}
	return "the program needs " + plainNeed(r.need)
}
