package client

import (
	"context"
	"net/http"

	"github.com/rung/rung/api"
)

// PutSecret stores or replaces one of a tenant's secrets. Its value is never read back.
func (c *Client) PutSecret(ctx context.Context, tenant, name string, request api.SecretRequest) (*api.Secret, error) {
	path, err := member("/admin/tenants/", tenant)
	if err == nil {
		path, err = member(path+"/secrets/", name)
	}
	if err != nil {
		return nil, err
	}
	return call[api.Secret](ctx, c, http.MethodPut, path, request)
}

// Secrets lists the names and hosts of a tenant's secrets.
func (c *Client) Secrets(ctx context.Context, tenant string) ([]api.Secret, error) {
	path, err := member("/admin/tenants/", tenant)
	if err != nil {
		return nil, err
	}
	var list api.SecretList
	err = c.do(ctx, http.MethodGet, path+"/secrets", nil, &list)
	return list.Secrets, err
}

// DeleteSecret removes a secret, from live sessions too.
func (c *Client) DeleteSecret(ctx context.Context, tenant, name string) error {
	path, err := member("/admin/tenants/", tenant)
	if err != nil {
		return err
	}
	return c.remove(ctx, path+"/secrets/", name)
}

// Seal makes a token for the SealedSecrets of the key's own tenant. The key needs a secret: scope.
func (c *Client) Seal(ctx context.Context, request api.SealRequest) (*api.SealedSecret, error) {
	return call[api.SealedSecret](ctx, c, http.MethodPost, "/secrets/seal", request)
}

// SealFor is Seal for any tenant, with the admin key.
func (c *Client) SealFor(ctx context.Context, tenant string, request api.SealRequest) (*api.SealedSecret, error) {
	path, err := member("/admin/tenants/", tenant)
	if err != nil {
		return nil, err
	}
	return call[api.SealedSecret](ctx, c, http.MethodPost, path+"/secrets/seal", request)
}
