package api

import "time"

// Tenant is a group of keys under one policy.
type Tenant struct {
	Name    string  `json:"name"`
	Tenancy Tenancy `json:"tenancy"`
	// Wasm is whether the tenant's runs may use the Wasm rung.
	Wasm bool `json:"wasm"`
	// Limits are ceilings. One left unset is DefaultCeilings'.
	Limits    Limits    `json:"limits"`
	Quotas    Quotas    `json:"quotas"`
	Egress    Egress    `json:"egress"`
	CreatedAt time.Time `json:"created_at"`
}

// TenantRequest creates or patches a tenant. A field left out keeps its value or default.
type TenantRequest struct {
	Name    string  `json:"name,omitempty"`
	Tenancy Tenancy `json:"tenancy,omitempty"`
	Wasm    *bool   `json:"wasm,omitempty"`
	Limits  *Limits `json:"limits,omitempty"`
	Quotas  *Quotas `json:"quotas,omitempty"`
	Egress  *Egress `json:"egress,omitempty"`
}

// Quotas bounds a tenant's use over time. Zero is unlimited.
type Quotas struct {
	RequestsPerMinute int64 `json:"requests_per_minute,omitempty"`
	ConcurrentRuns    int64 `json:"concurrent_runs,omitempty"`
	Sessions          int64 `json:"sessions,omitempty"`
	CPUSecondsPerDay  int64 `json:"cpu_seconds_per_day,omitempty"`
}

// Egress lists the hosts that a tenant's runs may ask for: host, *.host or host:port.
type Egress struct {
	Allow        []string `json:"allow,omitempty"`
	AllowPrivate []string `json:"allow_private,omitempty"`
}

// KeyRequest creates a key.
type KeyRequest struct {
	Author    Author    `json:"author,omitempty"`
	Reach     Reach     `json:"reach,omitempty"`
	Scopes    []string  `json:"scopes,omitempty"`
	Defaults  Defaults  `json:"defaults,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	JWT       *JWT      `json:"jwt,omitempty"`
}

// Key describes an API key.
type Key struct {
	ID string `json:"id"`
	// Key is the secret itself, present only in the reply that created it.
	Key       string    `json:"key,omitempty"`
	Tenant    string    `json:"tenant"`
	Author    Author    `json:"author"`
	Reach     Reach     `json:"reach"`
	Scopes    []string  `json:"scopes"`
	Defaults  Defaults  `json:"defaults"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	CreatedAt time.Time `json:"created_at"`
	// LastUsedAt is when the key last let a request in, to the second. Use on
	// another node shows a few seconds late.
	LastUsedAt time.Time `json:"last_used_at,omitzero"`
	// ReplacedBy is the id of the key that this one was rotated to.
	ReplacedBy string `json:"replaced_by,omitempty"`
	JWT        *JWT   `json:"jwt,omitempty"`
}

// RotateRequest replaces a key with a new one that has the same rights.
type RotateRequest struct {
	// OverlapMS is how long the old key still works. With none it is revoked at once.
	OverlapMS int64 `json:"overlap_ms,omitempty"`
	// ExpiresAt is the new key's expiry, by default the old one's.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// JWT is the new key's. Whatever it leaves out is the old one's.
	JWT *JWT `json:"jwt,omitempty"`
}

// Settings hold for every node of a service.
type Settings struct {
	// Zoning keeps runs that reach private data or secrets on private nodes, and the rest off them.
	Zoning bool `json:"zoning"`
}

// SettingsRequest patches the settings. A field left out keeps its value.
type SettingsRequest struct {
	Zoning *bool `json:"zoning,omitempty"`
}

// Defaults fill in what a key's requests omit.
type Defaults struct {
	Network  *Network `json:"network,omitempty"`
	Secrets  []string `json:"secrets,omitempty"`
	Packages []string `json:"packages,omitempty"`
	Image    string   `json:"image,omitempty"`
	Limits   Limits   `json:"limits,omitzero"`
}

// The scopes that a key can hold.
const (
	ScopeNetwork  = "network"
	ScopePrivate  = "private"
	ScopePackages = "packages"
	ScopeOverride = "override"
	// ScopeSecretPrefix is followed by a secret's name, or by * for all.
	ScopeSecretPrefix = "secret:"
)

// TenantList answers GET /admin/tenants.
type TenantList struct {
	Tenants []Tenant `json:"tenants"`
}

// KeyList answers GET /admin/tenants/{name}/keys.
type KeyList struct {
	Keys []Key `json:"keys"`
}
