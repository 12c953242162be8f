package dispatch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/rung/rung/api"
)

// recordCall tells the audit trail of a call that has ended or was refused. It keeps no path, content or command.
func (d *Dispatcher) recordCall(c Call, e *errand, began time.Time, end ending) {
	// A resume is recorded where it happens, asked for or not.
	if d.audit == nil || !e.Op.audited() || e.Op == opResume && end.err == nil {
		return
	}
	now := time.Now()
	record := api.AuditRecord{
		Time: now, Kind: api.AuditSession, Action: e.Op.action(), ID: c.ID, Node: d.node, TotalMS: milliseconds(now.Sub(began)),
		Tenant: c.Caller.Tenant.Name, Key: c.Caller.Key.ID, User: label(c.User), Session: ownSession(c.Caller, c.Session),
		Protocol: c.Protocol, Outcome: string(api.StatusOK), Override: end.Override,
	}
	if s := end.Session; s != nil {
		record.Session, record.User, record.Tier = s.ID, cmp.Or(s.User, record.User), s.Tier
	}
	switch e.Op {
	case opUpload, opDownload:
		record.Detail = fmt.Sprintf("%d bytes", end.bytes)
	case opStart:
		sum := sha256.Sum256([]byte(strings.Join(e.Command.Argv, "\x00")))
		record.CodeSHA256 = hex.EncodeToString(sum[:])
	case opCreate:
		record.Pin, _ = parsePin(c.Pin)
		if e.Create != nil {
			record.User = cmp.Or(record.User, label(e.Create.User))
		}
		if s := end.Session; s != nil {
			record.Image, record.Secrets, record.Route = s.Image, s.Secrets, s.Route
			d.logCreation(&record)
		}
	}

	switch refusal, refused := errors.AsType[*api.Error](end.err); {
	case refused:
		record.Outcome, record.Detail = string(refusal.Code), cmp.Or(plainRefusal(refusal), record.Detail)
	case errors.Is(end.err, context.Canceled) || errors.Is(end.err, context.DeadlineExceeded):
		record.Outcome = string(api.StatusCancelled)
	case end.err != nil:
		record.Outcome = string(api.CodeInternal)
	case e.Op == opFork:
		record.Detail = "forked from " + record.Session
		for _, fork := range end.List.Sessions {
			record.Session = fork.ID
			d.audit.Record(record)
		}
		return
	}
	if d.worthKeeping(&record) {
		d.audit.Record(record)
	}
}

// logCreation leaves a line for each exception to policy, as a run does.
func (d *Dispatcher) logCreation(record *api.AuditRecord) {
	if record.Override || record.Route.StandIn != "" {
		d.log.Info("session", slog.String("id", record.ID), slog.String("session", record.Session), slog.String("tenant", record.Tenant),
			slog.String("key", record.Key), slog.Int("score", record.Route.Score), slog.String("tier", string(record.Tier)),
			slog.String("stand_in", string(record.Route.StandIn)), slog.Bool("override", record.Override))
	}
}
