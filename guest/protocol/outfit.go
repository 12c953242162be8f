package protocol

// MaxConnections bounds a sandbox's open connections to its proxy. Further ones wait their turn.
const MaxConnections = 200

// Wire gives programs a proxy.
type Wire struct {
	// CA is a certificate in PEM for them to trust, or empty.
	CA  []byte
	Env map[string]string
}

// Mount announces a layer of packages.
type Mount struct {
	// Bytes is the room that it takes once unpacked.
	Bytes int64
}
