package tenants

import (
	"context"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store"
)

// Settings returns the stored settings. It reads only memory.
func (r *Registry) Settings() api.Settings {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.settings.Settings
}

// PatchSettings changes what req sets, for every node.
func (r *Registry) PatchSettings(ctx context.Context, req api.SettingsRequest) (api.Settings, error) {
	var settings api.Settings
	err := r.write(ctx, func() (change store.Change, _ error) {
		if settings = r.settings.Settings; req.Zoning != nil {
			settings.Zoning = *req.Zoning
			change.Put.Settings = &store.Settings{Settings: settings, Changed: after(r.settings.Changed)}
		}
		return change, nil
	})
	return settings, err
}
