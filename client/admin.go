package client

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/rung/rung/api"
)

// CreateTenant makes a tenant with no keys.
func (c *Client) CreateTenant(ctx context.Context, request api.TenantRequest) (*api.Tenant, error) {
	return call[api.Tenant](ctx, c, http.MethodPost, "/admin/tenants", request)
}

// Tenants lists the tenants.
func (c *Client) Tenants(ctx context.Context) ([]api.Tenant, error) {
	var list api.TenantList
	err := c.do(ctx, http.MethodGet, "/admin/tenants", nil, &list)
	return list.Tenants, err
}

// Tenant returns one tenant.
func (c *Client) Tenant(ctx context.Context, name string) (*api.Tenant, error) {
	path, err := member("/admin/tenants/", name)
	if err != nil {
		return nil, err
	}
	return call[api.Tenant](ctx, c, http.MethodGet, path, nil)
}

// PatchTenant changes the fields that the request sets.
func (c *Client) PatchTenant(ctx context.Context, name string, request api.TenantRequest) (*api.Tenant, error) {
	path, err := member("/admin/tenants/", name)
	if err != nil {
		return nil, err
	}
	return call[api.Tenant](ctx, c, http.MethodPatch, path, request)
}

// DeleteTenant removes a tenant and its keys.
func (c *Client) DeleteTenant(ctx context.Context, name string) error {
	return c.remove(ctx, "/admin/tenants/", name)
}

// CreateKey makes a key. No later reply holds its secret.
func (c *Client) CreateKey(ctx context.Context, tenant string, request api.KeyRequest) (*api.Key, error) {
	path, err := member("/admin/tenants/", tenant)
	if err != nil {
		return nil, err
	}
	return call[api.Key](ctx, c, http.MethodPost, path+"/keys", request)
}

// Keys lists a tenant's keys.
func (c *Client) Keys(ctx context.Context, tenant string) ([]api.Key, error) {
	path, err := member("/admin/tenants/", tenant)
	if err != nil {
		return nil, err
	}
	var list api.KeyList
	err = c.do(ctx, http.MethodGet, path+"/keys", nil, &list)
	return list.Keys, err
}

// RevokeKey ends a key, given its id.
func (c *Client) RevokeKey(ctx context.Context, id string) error {
	return c.remove(ctx, "/admin/keys/", id)
}

// RotateKey replaces a key, given its id, with one that has the same rights. No later reply holds its secret.
func (c *Client) RotateKey(ctx context.Context, id string, request api.RotateRequest) (*api.Key, error) {
	path, err := member("/admin/keys/", id)
	if err != nil {
		return nil, err
	}
	return call[api.Key](ctx, c, http.MethodPost, path+"/rotate", request)
}

// Settings returns what holds for every node.
func (c *Client) Settings(ctx context.Context) (*api.Settings, error) {
	return call[api.Settings](ctx, c, http.MethodGet, "/admin/settings", nil)
}

// PatchSettings changes the fields that the request sets.
func (c *Client) PatchSettings(ctx context.Context, request api.SettingsRequest) (*api.Settings, error) {
	return call[api.Settings](ctx, c, http.MethodPatch, "/admin/settings", request)
}

// Export returns the tenants, their keys' hashes and the settings.
func (c *Client) Export(ctx context.Context) (*api.Export, error) {
	return call[api.Export](ctx, c, http.MethodGet, "/admin/export", nil)
}

// Backup has the server copy its embedded store to a folder on its own disk.
func (c *Client) Backup(ctx context.Context) (*api.Backup, error) {
	return call[api.Backup](ctx, c, http.MethodPost, "/admin/backup", nil)
}

// Import adds an export to the server's store.
func (c *Client) Import(ctx context.Context, export api.Export) (*api.ImportResult, error) {
	return call[api.ImportResult](ctx, c, http.MethodPost, "/admin/import", export)
}

func (c *Client) remove(ctx context.Context, collection, name string, options ...RunOption) error {
	path, err := member(collection, name)
	if err != nil {
		return err
	}
	return c.do(ctx, http.MethodDelete, path, nil, nil, options...)
}

// member is the path of one object. It refuses the names that a proxy or a
// router would resolve to another path, however they were escaped.
func member(collection, name string) (string, error) {
	if name == "" || name == "." || name == ".." || strings.Contains(name, "/") {
		return "", api.Errorf(api.CodeInvalidRequest, "%q can't be a name or an id", name)
	}
	return collection + url.PathEscape(name), nil
}
