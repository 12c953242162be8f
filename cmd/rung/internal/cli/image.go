package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rung/rung/cmd/rung/internal/settings"
	"github.com/rung/rung/image"
)

func imageCommand() *cobra.Command {
	add := leaf("add NAME SOURCE", "Make an image from an OCI reference, an OCI layout or a `docker save` file", withImages(addImage))
	add.Flags().String("languages", "", "further languages: a JSON object, or a `FILE` that holds one")
	add.Example = `  rung image add gcc gcc:14 --languages '{"c": {"file": "main.c",
      "compile": ["gcc", "-O2", "-o", "/tmp/main", "main.c"], "run": ["/tmp/main"]}}'`
	return group("image", "Manage this host's images",
		withJSON(add),
		withJSON(leaf("list", "List the images", withImages(listImages))),
		leaf("remove NAME", "Remove an image that was added", withImages(removeImage)),
	)
}

func withImages(body func(*cobra.Command, *image.Store, []string) error) func(*cobra.Command, []string) error {
	return onHost(func(cmd *cobra.Command, s *settings.Server, args []string) error {
		if url := os.Getenv("RUNG_URL"); url != "" {
			note(cmd, "images belong to this host's data folder, whatever RUNG_URL says")
		}
		return body(cmd, image.Open(s.CacheDir, string(s.DataDir)), args)
	})
}

func addImage(cmd *cobra.Command, images *image.Store, args []string) error {
	declared, _ := cmd.Flags().GetString("languages")
	languages, err := parseLanguages(declared)
	if err != nil {
		return fmt.Errorf(`--languages: %w; give {"NAME": {"file": "...", "compile": [...], "run": [...]}}`, err)
	}
	added, err := images.Add(cmd.Context(), args[0], args[1], languages, func(step string) { note(cmd, "%s", step) })
	if err != nil {
		return err
	}
	return show(cmd, added, imageRows(added))
}

func parseLanguages(declared string) (languages map[string]image.Language, err error) {
	if declared == "" {
		return nil, nil
	}
	document := []byte(declared)
	if !strings.HasPrefix(strings.TrimSpace(declared), "{") {
		if document, err = os.ReadFile(declared); err != nil {
			return nil, err
		}
	}
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&languages); err == nil && len(bytes.TrimSpace(document[decoder.InputOffset():])) > 0 {
		err = errors.New("more follows the object")
	}
	return languages, err
}

func listImages(cmd *cobra.Command, images *image.Store, _ []string) error {
	all, err := images.List()
	if err != nil {
		return err
	}
	return show(cmd, map[string][]*image.Image{"images": append([]*image.Image{}, all...)}, imageRows(all...))
}

func removeImage(cmd *cobra.Command, images *image.Store, args []string) error {
	err := images.Remove(args[0])
	if err == nil {
		note(cmd, "removed the image %s", args[0])
	}
	return err
}

func imageRows(all ...*image.Image) [][]string {
	rows := [][]string{{"NAME", "DIGEST", "SIZE", "LANGUAGES", "SOURCE"}}
	for _, i := range all {
		size := fmt.Sprint((i.Size+1<<20-1)>>20, " MiB")
		if i.Path == "" {
			size = "lost; add it again"
		}
		languages := slices.Concat(slices.Sorted(maps.Keys(i.Runtimes)), slices.Sorted(maps.Keys(i.Languages)))
		rows = append(rows, []string{i.Name, fmt.Sprintf("%.19s", i.Digest), size, list(languages), cmp.Or(i.Source, "-")})
	}
	return rows
}
