package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strconv"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
)

const downloadMB = 100

// network has curl time one download, in a sandbox and on the host.
func (b *bench) network(ctx context.Context) error {
	if _, err := exec.LookPath("curl"); err != nil {
		return skipped("the baseline needs curl")
	}
	block := make([]byte, 1e6)
	_, _ = rand.Read(block)
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(downloadMB*len(block)))
		for range downloadMB {
			_, _ = w.Write(block)
		}
	}))
	defer origin.Close()
	// With no pool, no refill competes with a download.
	s, err := b.serve(ctx, "gvisor", "RUNG_POOL_MB=1")
	if err != nil {
		return err
	}
	defer s.stop()
	if _, err := s.available(ctx, api.GVisor); err != nil {
		return err
	}
	hosts := []string{origin.Listener.Addr().String()}
	if _, err := s.admin.PatchTenant(ctx, "default", api.TenantRequest{Egress: &api.Egress{AllowPrivate: hosts}}); err != nil {
		return err
	}
	user, err := client.New(s.url, s.key)
	if err != nil {
		return err
	}
	defer user.Close()

	curl := []string{"-fsS", "-o", "/dev/null", "-w", "%{size_download} %{time_total}", origin.URL}
	var proxied, direct samples
	for range sized(b, 9, 3) {
		reply, err := user.Run(ctx, api.RunRequest{Language: api.Bash, Code: `curl "$@"`, Args: curl, Network: &api.Network{Allow: hosts}})
		if err == nil {
			err = proxied.addDownload(reply.Stdout + reply.Stderr)
		}
		if err == nil {
			err = chats{server: s}.quiet(ctx, 0)
		}
		if err != nil {
			return err
		}
		// A failure shows in the output.
		out, _ := exec.CommandContext(ctx, "curl", append([]string{"--disable", "--noproxy", "*"}, curl...)...).CombinedOutput()
		if err := direct.addDownload(string(out)); err != nil {
			return err
		}
	}
	speed := func(s samples) quantity { return quantity{downloadMB / s.percentile(50).Seconds(), "MB/s"} }
	got, baseline := speed(proxied), speed(direct)
	b.report.add(row{fmt.Sprint("100 MB through the proxy, p50 of ", len(proxied)), got, baseline, "at least 1/4 of loopback", 4*got.value >= baseline.value})
	return nil
}

// addDownload takes curl's own account of a whole download.
func (s *samples) addDownload(output string) error {
	var size int
	var seconds float64
	if _, err := fmt.Sscan(output, &size, &seconds); err != nil || size != downloadMB*1e6 {
		return fmt.Errorf("curl printed %q", output)
	}
	*s = append(*s, time.Duration(seconds*float64(time.Second)))
	return nil
}
