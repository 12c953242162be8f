package remote

import "github.com/rung/rung/tiers"

// Files is the workspace of a kept sandbox. The value is a tiers.Archive too.
func (c *Client) Files() tiers.Files { return nil }
