package remote

import "github.com/rung/rung/tiers"

// Processes runs commands in a kept sandbox.
func (c *Client) Processes() tiers.Processes { return nil }
