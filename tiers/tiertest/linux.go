package tiertest

import (
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

// Linux holds a tier with a Linux guest to the confinement that all of those share.
func Linux(t *testing.T, tier tiers.Tier) {
	for _, c := range []Case{
		{
			Name: "a program has no privileges",
			Request: python(`import ctypes, os
status = dict(line.split(':', 1) for line in open('/proc/self/status'))
print(os.getuid(), os.getgid(), int(status['CapEff'], 16), int(status['CapPrm'], 16), ctypes.CDLL(None).prctl(39, 0, 0, 0, 0))`),
			Want: Want{Stdout: "1000 1000 0 0 1\n"},
		},
		{
			Name: "dangerous system calls are refused",
			Request: python(`import ctypes, os
libc = ctypes.CDLL(None, use_errno=True)
keyctl, bpf, perf = {'x86_64': (250, 321, 298), 'aarch64': (219, 280, 241)}[os.uname().machine]
for call in (lambda: libc.ptrace(0, 0, 0, 0), lambda: libc.unshare(0x10000000), lambda: libc.mount(b'none', b'/tmp', b'tmpfs', 0, None),
             lambda: libc.syscall(keyctl, 0, -3, 1), lambda: libc.syscall(bpf, 0, 0, 0), lambda: libc.syscall(perf, 0, 0, -1, -1, 0)):
    print(call(), ctypes.get_errno())`),
			Want: Want{Stdout: strings.Repeat("-1 1\n", 6)},
		},
		{
			Name:    "only its own places are writable",
			Request: bash(`for dir in / /etc /usr/bin /var /tmp /dev/shm ~; do touch $dir/x 2>/dev/null && echo $dir; done`),
			Want:    Want{Stdout: "/tmp\n/dev/shm\n/home/sandbox\n"},
		},
		{
			Name: "there is no network but loopback", Request: python("import socket\n[name for _, name in socket.if_nameindex()]"),
			Want: Want{Result: "['lo']"},
		},
		{
			Name: "processes are limited",
			Request: within(api.Limits{Processes: 8}, python(`import os, time
for made in range(20):
    try: pid = os.fork()
    except BlockingIOError: break
    if pid == 0: time.sleep(1000)
print(2 < made < 9)`)),
			Want: Want{Stdout: "True\n"},
		},
		{
			Name: "a program killed by a signal", Request: bash("echo up; kill -9 $$"),
			Want: Want{Stdout: "up\n", ExitCode: 137},
		},
	} {
		t.Run(c.Name, func(t *testing.T) { c.Check(t, Run(t, tier, c.Request)) })
	}
}
