package rootfs_test

import (
	"maps"
	"testing"

	tt "github.com/rung/rung/image/internal/tartest"
)

func TestFurnish(t *testing.T) {
	bare := files{
		".rung": "/", ".rung/agent": "", "dev": "/", "proc": "/", "run": "/", "sys": "/", "tmp": "/", "workspace": "/",
		"home": "/", "home/sandbox": "/", "home/user": "-> /workspace", "mnt": "/", "mnt/data": "-> /workspace", "etc": "/",
		"etc/hosts":  "127.0.0.1 localhost sandbox\n::1 localhost ip6-localhost ip6-loopback\n",
		"etc/passwd": "root:x:0:0:root:/root:/bin/sh\nsandbox:x:1000:1000::/home/sandbox:/bin/sh\n",
		"etc/group":  "root:x:0:\nsandbox:x:1000:\n",
	}
	for name, c := range map[string]struct {
		image   layer
		differs files
	}{
		"an empty image": {},
		"mount points that are taken": {image: layer{
			tt.File("workspace/f", ""), tt.Symlink("tmp", "/etc"), tt.File("proc", "x"), tt.Symlink(".rung/agent", "/etc/group"),
			tt.Symlink("home", "/workspace"), tt.Symlink("mnt", "/"), tt.Symlink("etc/hosts", "/run/hosts"),
		}},
		"users of its own": {
			layer{
				tt.File("etc/passwd", "daemon:x:1:1000::/:/no\nnode:x:1000:1000::/:/no\nsandbox:x:7:7::/:/no"),
				tt.File("etc/group", "node:x:1000:\n"), tt.Program("bin/bash", ""),
			},
			files{
				"etc/passwd": "daemon:x:1:1000::/:/no\nsandbox:x:1000:1000::/home/sandbox:/bin/bash\n",
				"etc/group":  "sandbox:x:1000:\n", "bin": "/", "bin/bash": "",
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			tree, dir := newTree(t, c.image)
			if err := tree.Furnish(); err != nil {
				t.Fatal(err)
			}
			want := maps.Clone(bare)
			maps.Copy(want, c.differs)
			if got, err := tt.Contents(dir); err != nil || !maps.Equal(got, want) {
				t.Errorf("got %q, %v; want %q", got, err, want)
			}
		})
	}
}
