package gateway

import (
	"cmp"

	"github.com/go-json-experiment/json"
	"github.com/gofiber/fiber/v2"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tenants"
)

// change is a route behind the admin key that goes into the audit trail, however it ends.
func (s *Server) change(action string, handler fiber.Handler) fiber.Handler {
	return s.audited(action, true, s.guard(s.admitAdmin, withQuery(handler)))
}

// view is a route behind the admin key that only reads. It goes into the audit
// trail only when its key is refused, as a dashboard reads every few seconds.
func (s *Server) view(action string, handler fiber.Handler, params ...string) fiber.Handler {
	return s.audited(action, false, s.guard(s.admitAdmin, withQuery(handler, params...)))
}

// audited records a route's requests. The handler adds what it knows to the exchange's action.
func (s *Server) audited(action string, always bool, route fiber.Handler) fiber.Handler {
	return func(ctx *fiber.Ctx) error {
		c := connOf(ctx.Context())
		c.action = &api.AuditRecord{Action: action, Outcome: string(api.StatusOK)}
		ctx.Set(fiber.HeaderCacheControl, "no-store")
		err := route(ctx)
		switch {
		case !c.admitted, c.headersOnly && err == nil, c.admin && !always:
			return err
		case err != nil:
			c.action.Outcome = string(cmp.Or(api.CodeOf(err), api.CodeInternal))
		default:
			s.log.Info("an admin acted", "id", c.id, "action", action, "tenant", c.action.Tenant, "key_id", c.action.Key)
		}
		s.record(c, c.action, c.admin)
		return err
	}
}

func (s *Server) record(c *conn, action *api.AuditRecord, byAdmin bool) {
	if byAdmin || s.strangers.Keep("", action, s.now()) {
		action.Kind, action.ID, action.Remote = api.AuditAdmin, c.id, c.RemoteAddr().String()
		s.audit.Record(*action)
	}
}

// asked decodes an action's body, and notes it for the audit. A T must hold no secret.
func asked[T any](s *Server, ctx *fiber.Ctx, required ...string) (request T, err error) {
	if err = s.decode(ctx, &request, required...); err == nil {
		detail(ctx, request)
	}
	return request, err
}

// detail notes what an action set.
func detail(ctx *fiber.Ctx, value any) {
	text, _ := json.Marshal(value, replyFormat) // Without it, the record still says who did what.
	connOf(ctx.Context()).action.Detail = tenants.MaskKeys(string(text))
}

// concerns notes the tenant and the key's id that an action is about. Neither
// may come straight from the path, where a key can be put by mistake.
func concerns(ctx *fiber.Ctx, tenant, keyID string) {
	action := connOf(ctx.Context()).action
	action.Tenant, action.Key = tenant, keyID
}
