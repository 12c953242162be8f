package api

import "time"

// Denial is a connection that the proxy refused.
type Denial struct {
	// Host is host:port, as the program asked for it.
	Host string `json:"host"`
	// Rule names the check that refused it, such as "not_allowed".
	Rule    string `json:"rule"`
	Message string `json:"message"`
	// Count is how often it was refused.
	Count int `json:"count"`
}

// Line tells of it in a program's output, for a protocol that has no other place.
func (d Denial) Line() string {
	return "rung: a connection to " + d.Host + " was denied: " + d.Message + "\n"
}

// SecretRequest is the body of PUT /admin/tenants/{name}/secrets/{NAME}.
type SecretRequest struct {
	Value string `json:"value"`
	// Hosts are the only ones that are sent the value: host, *.host or host:port.
	Hosts []string `json:"hosts"`
}

// Secret describes a stored secret. Its value is never read back.
type Secret struct {
	Name      string    `json:"name"`
	Hosts     []string  `json:"hosts"`
	UpdatedAt time.Time `json:"updated_at"`
}

// SecretList answers GET /admin/tenants/{name}/secrets.
type SecretList struct {
	Secrets []Secret `json:"secrets"`
}

// SealRequest asks for a token that carries a secret which Rung doesn't store.
type SealRequest struct {
	Value string   `json:"value"`
	Hosts []string `json:"hosts"`
	// ExpiresAt is an hour from now unless set.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// SealedSecret answers a SealRequest.
type SealedSecret struct {
	Token     string    `json:"token"`
	ExpiresAt time.Time `json:"expires_at"`
}
