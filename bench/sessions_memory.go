package main

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"os"
	"time"

	"github.com/rung/rung/api"
)

// resident reads one figure of the server's own process, such as VmRSS.
func (c chats) resident(name string) int64 {
	return inBytes(procField(fmt.Sprintf("/proc/%d/status", c.cmd.Process.Pid), name))
}

// transfer goes by the kernel's high-water mark, which misses no peak. The host's copy of the workspace is made meanwhile, and counts.
func (b *bench) transfer(ctx context.Context, c chats) error {
	size := sized[int64](b, 1<<30, 128<<20)
	id, err := c.open(ctx, api.Limits{WorkspaceMB: size>>20 + 64}, "pass")
	if err != nil {
		return err
	}
	defer func() { _ = c.user.EndSession(ctx, id) }()
	if err := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", c.cmd.Process.Pid), []byte("5"), 0); err != nil {
		return skipped("the server's peak memory can't be reset: " + err.Error())
	}
	before, sent, received := c.resident("VmRSS"), crc32.NewIEEE(), crc32.NewIEEE()
	var times samples
	err = times.take(1, func() error {
		_, err := c.user.Upload(ctx, id, "large", io.TeeReader(io.LimitReader(rand.NewChaCha8([32]byte{}), size), sent), size)
		return err
	})
	if err != nil {
		return err
	}
	err = times.take(1, func() error {
		content, err := c.user.Download(ctx, id, "large")
		if err != nil {
			return err
		}
		n, err := io.Copy(received, content)
		if err == nil && (n != size || received.Sum32() != sent.Sum32()) {
			err = errors.New("the download differs from the upload")
		}
		return errors.Join(err, content.Close())
	})
	if err != nil {
		return err
	}
	added := max(0, c.resident("VmHWM")-before)
	rate := func(d time.Duration) quantity { return quantity{float64(size>>20) / d.Seconds(), "MiB/s"} }
	b.report.add(
		row{name: fmt.Sprintf("%d MiB up and down: gateway's added peak", size>>20), got: mebibytes(added), target: "at most 64 MiB", met: added <= 64<<20},
		row{name: "The upload", got: rate(times[0])}, row{name: "The download", got: rate(times[1])},
	)
	return nil
}

// manyPaused counts all the processes below the server. The saved states' pages in the kernel's cache are anyone's to take.
func (b *bench) manyPaused(ctx context.Context, c chats) error {
	n, before := sized(b, 200, 5), c.resident("VmRSS")
	ids := make([]string, n)
	for i := range ids {
		var err error
		if ids[i], err = c.open(ctx, api.Limits{}, fmt.Sprint("mine = ", i)); err == nil {
			_, err = c.user.Pause(ctx, ids[i])
		}
		if err != nil {
			return err
		}
	}
	if err := c.quiet(ctx, 0); err != nil {
		return err
	}
	all, held := processes(), int64(0)
	for _, pid := range all[c.cmd.Process.Pid] {
		pss, err := all.pss(pid)
		if err != nil {
			return err
		}
		held += pss
	}
	after := c.resident("VmRSS")
	for _, i := range []int{0, n / 2, n - 1} {
		if err := c.in(ids[i], program{language: api.Python, code: "print(mine)", stdout: fmt.Sprintln(i)}); err != nil {
			return err
		}
	}
	b.report.add(
		row{name: fmt.Sprint(n, " paused sessions: sandboxes' PSS"), got: mebibytes(held), target: "none", met: held == 0},
		row{name: "The gateway's RSS after them, and before", got: mebibytes(after), baseline: mebibytes(before)},
	)
	return nil
}
