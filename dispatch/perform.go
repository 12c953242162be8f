package dispatch

import (
	"cmp"
	"context"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tenants"
)

// perform does an errand to a session of this node, if policy allows it. The admin, a nil caller, may only end one.
func (d *Dispatcher) perform(ctx context.Context, caller *tenants.Caller, e *errand) (result, error) {
	if caller == nil {
		held, ok := d.find(e.Session)
		if !ok {
			return result{}, noSession(e.Session)
		}
		held.End()
		return result{}, nil
	}
	v, err := d.enter(caller, e)
	if err != nil {
		return result{}, err
	}
	if e.Op == opRun || e.Op == opExplain {
		return v.run(ctx)
	}
	if e.Op.works() {
		if err := v.mayWork(); err != nil {
			return result{}, err
		}
		v.held.UsedBy(caller.Key.ID)
	}
	got, err := v.do(ctx)
	if err != nil {
		return result{}, err
	}
	got.Session, got.Override = new(v.held.Record().Session), v.override
	return got, nil
}

func (v *visit) do(ctx context.Context) (got result, err error) {
	switch s := v.held; v.Op {
	case opGet:
	case opUpdate:
		err = s.Update(v.Lifetimes)
	case opEnd:
		s.End()
	case opInterrupt:
		s.Interrupt("")
	case opPause:
		err = s.Pause(ctx)
	case opResume:
		err = s.Resume(ctx)
	case opFork:
		got.List = new(api.SessionList)
		got.List.Sessions, err = s.Fork(ctx, cmp.Or(v.Count, 1))
	case opDrop:
		var interpreter string
		if _, interpreter, err = v.interpreter(); err == nil {
			err = s.Drop(ctx, interpreter)
		}
		if err == nil && v.Last {
			err = s.RemoveContext(v.Body.Context)
		}
	case opContexts:
		got.Contexts = s.Contexts()
	case opAddContext:
		err = v.addContext(ctx)
	case opRenew:
		err = s.Renew(v.Term.LengthMS)

	case opStat:
		got.Info, err = s.Files().Stat(ctx, v.Path)
	case opListFiles:
		got.Files, err = s.Files().List(ctx, v.Path, v.Count)
	case opDownload:
		got.download, got.Info, err = s.Files().Open(ctx, v.Path)
	case opUpload:
		got.Info, err = s.Files().Write(ctx, v.Path, v.upload, v.Size)
	case opMkdir:
		got.Info, err = s.Files().Mkdir(ctx, v.Path)
	case opMove:
		got.Info, err = s.Files().Move(ctx, v.Path, v.To)
	case opRemove:
		err = s.Files().Remove(ctx, v.Path)

	case opStart:
		if err = v.checkCommand(); err == nil {
			got.Process, err = s.Processes().Start(ctx, v.Command)
		}
	case opListProcesses:
		got.Processes, err = s.Processes().List(ctx)
	case opFollow:
		if got.ExitCode, err = s.Processes().Follow(ctx, v.PID, noteSink(v.note)); err == nil {
			err = v.tellDenials()
		}
	case opInput:
		err = s.Processes().Input(ctx, v.PID, v.Data, v.Last)
	case opSignal:
		err = s.Processes().Signal(ctx, v.PID, v.Signal)
	default:
		err = v.puzzled()
	}
	return got, err
}

// tellDenials ends a command's stderr with the connections that were refused, as it has no reply to hold them.
func (v *visit) tellDenials() error {
	for _, denial := range v.gates.denials(v.record.ID) {
		if err := noteSink(v.note).Stderr([]byte(denial.Line())); err != nil {
			return err
		}
	}
	return nil
}

func (v *visit) checkCommand() error {
	switch c := v.Command; {
	case len(c.Argv) == 0 || c.Argv[0] == "":
		return invalid("command", "is missing or empty; name the program to start")
	case len(c.Tag) > maxLabelBytes:
		return invalid("tag", "is %d bytes; use at most %d", len(c.Tag), maxLabelBytes)
	case len(c.Dir) > maxPathBytes:
		return invalid("dir", "is %d bytes; use at most %d", len(c.Dir), maxPathBytes)
	default:
		return cmp.Or(checkWords(c.Argv, c.Env), v.grant.checkEnv(c.Env))
	}
}
