package agent_test

import (
	"io"
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gvisor/gvisortest"
	"github.com/rung/rung/tiers"
)

func inNode(code string) api.RunRequest { return api.RunRequest{Language: api.JavaScript, Code: code} }

const pythonClients = `import os, requests, urllib.request
print(os.environ['TOKEN'], 'HTTP_PROXY' in open('/proc/self/environ').read())
for url in 'http://example.com/hello', 'https://example.com/hello', 'http://localhost:7001/hello':
    print(requests.get(url).text, urllib.request.urlopen(url).read().decode())
body = os.urandom(3 << 20)
print(requests.post('https://example.com/echo', body).content == body, requests.post('http://refused.test/', body).status_code)
try:
    urllib.request.urlopen('http://example.com/broken').read()
except ConnectionResetError:
    print('reset')`

// One connection to the proxy carries all of the session's requests.
const pythonOwnServer = `import http.server, requests, threading
class Own(http.server.BaseHTTPRequestHandler):
    protocol_version = 'HTTP/1.1'
    def do_GET(self):
        self.wfile.write(b'HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\n' + self.path.encode())
threading.Thread(target=http.server.ThreadingHTTPServer(('127.0.0.1', 8000), Own).serve_forever, daemon=True).start()
with requests.Session() as s:
    for _ in range(2):
        print(s.get('http://localhost:8000/own?a').text, s.post('http://example.com/echo', iter([b'a', b'b'])).text,
              s.post('http://localhost:7001/echo', 'c').text, s.get('http://127.0.0.1:8000/own?b').text)
import os
os.system('curl -s http://localhost:8000/own?c; curl -s --proxytunnel http://localhost:8000/own?d')`

const pythonManyConnections = `import os, socket
port = int(os.environ['http_proxy'].rsplit(':', 1)[1])
held = [socket.create_connection(('127.0.0.1', port)) for _ in range(450)]
for s in held: s.sendall(b'GET http://example.com/hello HTTP/1.0\r\n\r\n')
def answered(s):
    with s, s.makefile('rb') as reply: return reply.read().endswith(b'hello')
print(sum(map(answered, held)))`

const nodeClients = `const get = (url) => new Promise((resolve, reject) =>
  require(url.split(':')[0]).get(url, (reply) => resolve(require('stream/consumers').text(reply))).on('error', reject));
const own = require('http').createServer((request, reply) => reply.end(request.url)).listen(8001).unref();
own.on('listening', async () => {
  for (const url of ['http://example.com/hello', 'https://example.com/hello', 'http://localhost:7001/hello', 'http://localhost:8001/own'])
    console.log(await (await fetch(url)).text(), await get(url));
  const body = require('crypto').randomBytes(1 << 20);
  console.log(body.equals(Buffer.from(await (await fetch('https://example.com/echo', { method: 'POST', body })).arrayBuffer())));
  console.log(await fetch('https://refused.test').catch((e) => e.cause.message), await get('http://localhost:8002').catch((e) => e.code));
  const socket = new (require('net').Socket)();
  for (const round of [1, 2]) {
    let reply = '';
    socket.removeAllListeners('data').connect(80, 'example.com').on('data', (part) => (reply += part)).write('GET /hello HTTP/1.0\r\n\r\n');
    await require('events').once(socket, 'close');
    console.log(round, reply.slice(-5));
  }
});`

const nodePrints = "hello hello\nhello hello\nhello hello\n/own /own\ntrue\nconnect ECONNREFUSED refused.test:443: refused.test:443 is refused ECONNREFUSED\n1 hello\n2 hello\n"

func TestOutfits(t *testing.T) {
	tier := gvisortest.New(t)
	t.Run("clients use the proxy unchanged", func(t *testing.T) { usesProxy(t, acquire(t, tier)) })
	t.Run("a layer is found, wins and can't be changed", func(t *testing.T) { usesLayer(t, acquire(t, tier)) })
}

func usesProxy(t *testing.T, s outfittable) {
	if err := s.Wire(t.Context(), tinyProxy(t)); err != nil {
		t.Fatal(err)
	}
	// "False" is the mark of the warm runner, which was started with no proxy.
	s.prints(t, api.RunRequest{Code: pythonClients}, "placeholder False\n"+strings.Repeat("hello hello\n", 3)+"True 403\nreset\n")
	s.prints(t, api.RunRequest{Code: pythonOwnServer}, strings.Repeat("/own?a ab c /own?b\n", 2)+"/own?c/own?d")
	s.prints(t, api.RunRequest{Code: pythonManyConnections}, "450\n")
	s.prints(t, inNode(nodeClients), nodePrints)
	s.prints(t, api.RunRequest{
		Language: api.Bash, Env: map[string]string{"NODE_OPTIONS": "--title=mine"},
		Code: `node -e "fetch('https://example.com/hello').then(async (r) => console.log(await r.text(), process.title))"`,
	}, "hello mine\n")
	s.prints(t, shell(`set -e
curl -sS http://example.com/hello https://example.com/hello; echo
git ls-remote https://example.com/repo main | cut -c40-
cmp -n "$(stat -c %s /etc/ssl/certs/ca-certificates.crt)" /etc/ssl/certs/ca-certificates.crt "$SSL_CERT_FILE"
pip install -q --index-url https://example.com/simple tiny; python3 -m tiny
npm install --silent --no-audit --no-update-notifier --registry https://example.com/npm/ tiny; node -r tiny -e 0`),
		"hellohello\na\trefs/heads/main\nfrom pip\nfrom npm\n")
}

func usesLayer(t *testing.T, s outfittable) {
	whole := archive(map[string]string{"python/stale.py": ""}).Bytes()
	for want, content := range map[string]io.Reader{
		"escapes":          archive(map[string]string{"../a": ""}),
		"out of the layer": archive(map[string]string{"bin/a": "->../../a"}),
		"unexpected EOF":   strings.NewReader(string(whole[:100])),
	} {
		if err := s.Mount(t.Context(), tiers.Layer{Tar: content}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q: got %v", want, err)
		}
	}
	layer := tiers.Layer{Bytes: 1 << 20, Tar: archive(map[string]string{
		"python/yaml.py":                 "print('layer')",
		"bin/jq":                         "->../node_modules/semver/cli",
		"node_modules/semver/cli":        "#!/bin/sh\necho layer",
		"node_modules/semver/index.js":   "module.exports = 'layer'",
		"node_modules/@a/b/package.json": `{"type": "module", "exports": {"./c": {"import": "./c.js"}}}`,
		"node_modules/@a/b/c.js":         "export { default } from 'semver'",
	})}
	if err := s.Mount(t.Context(), layer); err != nil {
		t.Fatal(err)
	}
	s.prints(t, api.RunRequest{Code: `import os, yaml
print(os.stat(yaml.__file__).st_mtime, os.stat(yaml.__file__).st_uid, not os.access(yaml.__file__, os.W_OK))`,
	}, "layer\n1000000000.0 0 True\n")
	s.prints(t, inNode(`import c from '@a/b/c'
console.log(c, require('semver'), (await import('semver')).default, await import('absent').catch((e) => e.code))`), "layer layer layer ERR_MODULE_NOT_FOUND\n")
	s.prints(t, shell(`jq; PYTHONPATH+=:/tmp python3 -m yaml; touch /run/rung/packages/bin/x || grep -c 'rung/packages tmpfs ro' /proc/mounts
echo "import c from '@a/b/c'; console.log(c)" >m.mjs; node m.mjs`), "layer\nlayer\n1\nlayer\n")
}

// BenchmarkDownload is the forwarder's share of a download through the proxy.
func BenchmarkDownload(b *testing.B) {
	s := acquire(b, gvisortest.New(b))
	if err := s.Wire(b.Context(), tinyProxy(b)); err != nil {
		b.Fatal(err)
	}
	b.SetBytes(100 << 20)
	for b.Loop() {
		s.prints(b, shell("curl -s --proxytunnel -o /dev/null -w '%{size_download}' http://example.com/mib/100"), "104857600")
	}
}
