package dashboard

import (
	"cmp"
	"strings"

	"github.com/gofiber/fiber/v2"

	"github.com/rung/rung/api"
)

// keyID copies the id from the path, whose bytes Fiber reuses.
func keyID(ctx *fiber.Ctx) string { return strings.Clone(ctx.Params("id")) }

// play runs code as a tenant's key. The run has its own audit record, like any
// other. A second one, with the same id, says that an admin made it.
func play(ctx *fiber.Ctx, g Gateway) error {
	err := g.Run(ctx, keyID(ctx))
	g.Audit(ctx, "playground.run", outcome(err))
	return err
}

func outcome(err error) string {
	if err == nil {
		return string(api.StatusOK)
	}
	return string(cmp.Or(api.CodeOf(err), api.CodeInternal))
}
