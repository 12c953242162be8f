package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
)

func exportCommand() *cobra.Command {
	return leaf("export", "Print the tenants, their keys' hashes, their sealed secrets and the settings, for `rung import`", calling(asAdmin, func(cmd *cobra.Command, c *client.Client, _ []string) error {
		export, err := c.Export(cmd.Context())
		if err != nil {
			return err
		}
		return printJSON(cmd.OutOrStdout(), export)
	}))
}

func backupCommand() *cobra.Command {
	return withJSON(leaf("backup", "Have the server copy its embedded store, and print the copy's folder", calling(asAdmin, func(cmd *cobra.Command, c *client.Client, _ []string) error {
		backup, err := c.Backup(cmd.Context())
		if err != nil {
			return err
		}
		return show(cmd, backup, [][]string{{backup.Folder}})
	})))
}

func importCommand() *cobra.Command {
	return withJSON(leaf("import FILE|-", "Add what `rung export` printed to the server's store", calling(asAdmin, func(cmd *cobra.Command, c *client.Client, args []string) error {
		export, err := readExport(cmd.InOrStdin(), args[0])
		if err != nil {
			return err
		}
		result, err := c.Import(cmd.Context(), export)
		if err != nil {
			return err
		}
		return show(cmd, result, [][]string{
			{"tenants written", fmt.Sprint(result.Tenants)}, {"keys written", fmt.Sprint(result.Keys)},
			{"secrets written", fmt.Sprint(result.Secrets)}, {"settings changed", fmt.Sprint(result.Settings)},
		})
	})))
}

// readExport refuses a field that it doesn't know, which may be one that restricts a key.
func readExport(in io.Reader, name string) (export api.Export, err error) {
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return export, err
		}
		defer func() { _ = file.Close() }()
		in = file
	}
	decoder := json.NewDecoder(in)
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&export); err == nil && decoder.More() {
		err = errors.New("more follows its end")
	}
	if err != nil {
		return export, fmt.Errorf("%s isn't what this version's `rung export` prints: %w", name, err)
	}
	return export, nil
}

func zoningCommand() *cobra.Command {
	return withJSON(leaf("zoning [on|off]", "Show or set whether private runs keep to private nodes", calling(asAdmin, zoning)))
}

func zoning(cmd *cobra.Command, c *client.Client, args []string) (err error) {
	var settings *api.Settings
	switch {
	case len(args) == 0:
		settings, err = c.Settings(cmd.Context())
	case args[0] == "on" || args[0] == "off":
		settings, err = c.PatchSettings(cmd.Context(), api.SettingsRequest{Zoning: new(args[0] == "on")})
	default:
		err = misused(cmd, fmt.Errorf("%q is neither on nor off", args[0]))
	}
	if err != nil {
		return err
	}
	if !settings.Zoning {
		return show(cmd, settings, [][]string{{"zoning is off"}})
	}
	warnOfEmptyZones(cmd, c)
	return show(cmd, settings, [][]string{{"zoning is on"}})
}

func warnOfEmptyZones(cmd *cobra.Command, c *client.Client) {
	capacity, err := c.Capacity(cmd.Context())
	if err != nil {
		return
	}
	alive := map[api.Zone]bool{}
	for _, node := range capacity.Nodes {
		alive[node.Zone] = true
	}
	for _, zone := range []api.Zone{api.ZonePublic, api.ZonePrivate} {
		if !alive[zone] {
			note(cmd, "no %s node is alive, so that zone's runs get tier_unavailable; start one with RUNG_ZONE=%[1]s", zone)
		}
	}
}
