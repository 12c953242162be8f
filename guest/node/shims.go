package node

import "embed"

// The files that every Node in a sandbox loads first, if the sandbox has a proxy or a layer of packages.
const (
	ProxyShim = "proxy.js"
	LayerShim = "layer.js"
)

//go:embed proxy.js layer.js layer-hooks.js
var shims embed.FS
