package cli

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
)

func capacityCommand() *cobra.Command {
	return withJSON(leaf("capacity", "Show every live node's rungs and their load", calling(asAdmin, capacity)))
}

func capacity(cmd *cobra.Command, c *client.Client, _ []string) error {
	reply, err := c.Capacity(cmd.Context())
	if err != nil {
		return err
	}
	rows := [][]string{{"NODE", "ZONE", "RUNG", "WARM", "BUSY", "QUEUED", "DEMAND", "REFILL", "STATE"}}
	for _, node := range reply.Nodes {
		for _, tier := range api.Ladder() {
			if status, ok := node.Tiers[tier]; ok {
				rows = append(rows, []string{
					node.ID, string(node.Zone), string(tier), strconv.Itoa(status.Warm), outOf(status.Busy, status.Slots),
					strconv.Itoa(status.Queued), perSecond(status.DemandPerSecond), perSecond(status.RefillPerSecond), state(node, status),
				})
			}
		}
	}
	return show(cmd, reply, rows)
}

func state(node api.Node, status api.TierStatus) string {
	state := verdict(status)
	if node.Draining {
		state = "draining; " + state
	}
	if status.StandIn != "" {
		state += fmt.Sprintf("; stand-in: %s", status.StandIn)
	}
	if len(status.Unenforced) > 0 {
		state += "; not enforced: " + list(status.Unenforced)
	}
	return state
}

// outOf shows a figure, with its limit if it has one.
func outOf[N int | int64](used any, limit N) string {
	if limit == 0 {
		return fmt.Sprint(used)
	}
	return fmt.Sprint(used, "/", limit)
}

func perSecond(rate float64) string {
	if rate == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f/s", rate)
}
