package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// The kinds of record.
const (
	kindTenants    = "tenants"
	kindKeys       = "keys"
	kindSecrets    = "secrets"
	kindSettings   = "settings"
	kindTombstones = "tombstones"
)

var kinds = []string{kindTenants, kindKeys, kindSecrets, kindSettings, kindTombstones}

// Edit is one step of a Change, as a back end writes it.
type Edit struct {
	Kind, Name string
	// Data is nil for a deletion.
	Data []byte
}

// WithoutSecrets returns c as it may be stored: with no API key in the clear.
func (c Change) WithoutSecrets() Change {
	c.Put.Keys = slices.Clone(c.Put.Keys)
	for i := range c.Put.Keys {
		c.Put.Keys[i].Key.Key = ""
	}
	return c
}

// Edits encodes c, in the order in which it must be written.
func (c Change) Edits() (edits []Edit, err error) {
	put := func(kind, name string, record any) {
		data, failed := json.Marshal(record)
		edits, err = append(edits, Edit{kind, name, data}), errors.Join(err, failed)
	}
	for _, name := range c.DeleteTenants {
		edits = append(edits, Edit{Kind: kindTenants, Name: name})
	}
	for _, id := range c.DeleteKeys {
		edits = append(edits, Edit{Kind: kindKeys, Name: id})
	}
	for _, id := range c.DeleteSecrets {
		edits = append(edits, Edit{Kind: kindSecrets, Name: id})
	}
	for _, name := range c.DeleteTombstones {
		edits = append(edits, Edit{Kind: kindTombstones, Name: name})
	}
	for _, tenant := range c.Put.Tenants {
		put(kindTenants, tenant.Name, tenant)
	}
	for _, key := range c.WithoutSecrets().Put.Keys {
		put(kindKeys, key.ID, key)
	}
	for _, secret := range c.Put.Secrets {
		put(kindSecrets, secret.ID(), secret)
	}
	if c.Put.Settings != nil {
		put(kindSettings, "all", c.Put.Settings)
	}
	for _, tombstone := range c.Put.Tombstones {
		put(kindTombstones, tombstone.Name, tombstone)
	}
	return edits, err
}

// Add decodes a record that an Edit wrote.
func (r *Records) Add(kind, name string, data []byte) (err error) {
	switch kind {
	case kindTenants:
		err = decodeOnto(&r.Tenants, data)
	case kindKeys:
		err = decodeOnto(&r.Keys, data)
	case kindSecrets:
		err = decodeOnto(&r.Secrets, data)
	case kindSettings:
		err = json.Unmarshal(data, &r.Settings)
	case kindTombstones:
		err = decodeOnto(&r.Tombstones, data)
	default:
		err = errors.New("there is no such kind")
	}
	if err != nil {
		return fmt.Errorf("the record %q of %s is damaged: %w", name, kind, err)
	}
	return nil
}

func decodeOnto[T any](records *[]T, data []byte) error {
	var record T
	err := json.Unmarshal(data, &record)
	*records = append(*records, record)
	return err
}
