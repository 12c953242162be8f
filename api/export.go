package api

// ExportFormat is the version of Export that this code reads and writes.
const ExportFormat = 1

// Export is what moves between stores: GET /admin/export gives it, and POST /admin/import takes it.
type Export struct {
	Format  int              `json:"format"`
	Tenants []Tenant         `json:"tenants"`
	Keys    []ExportedKey    `json:"keys"`
	Secrets []ExportedSecret `json:"secrets,omitempty"`
	// Settings is absent if they were never set.
	Settings *Settings `json:"settings,omitempty"`
}

// ExportedKey is a key without its secret.
type ExportedKey struct {
	Key
	// SHA256 is the secret's hash, in hex.
	SHA256 string `json:"sha256"`
}

// ExportedSecret is a stored secret, which only the same RUNG_SECRETS_KEY opens.
type ExportedSecret struct {
	Secret
	Tenant string `json:"tenant"`
	Sealed []byte `json:"sealed"`
}

// ImportResult counts what an import changed. What the store held already isn't counted.
type ImportResult struct {
	Tenants  int  `json:"tenants"`
	Keys     int  `json:"keys"`
	Secrets  int  `json:"secrets"`
	Settings bool `json:"settings"`
}

// Backup is a copy of the embedded store.
type Backup struct {
	// Folder is on the server's disk, and can serve as a data folder.
	Folder string `json:"folder"`
}
