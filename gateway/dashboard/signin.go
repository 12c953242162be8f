package dashboard

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/gofiber/fiber/v2"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/throttle"
)

var signInPace = throttle.Pace{Burst: 5, Interval: 12 * time.Second}

func (d *Dashboard) signIn(ctx *fiber.Ctx, g Gateway) error {
	// This comes first, so that another site's page can't spend the operator's attempts.
	if err := d.checkOrigin(ctx.Get(fiber.HeaderOrigin), ctx.Get("Sec-Fetch-Site"), string(ctx.Request().Host())); err != nil {
		return err
	}
	var body struct {
		Key string `json:"key"`
	}
	if length := ctx.Request().Header.ContentLength(); length == -1 || length > 4<<10 || ctx.Get(fiber.HeaderContentEncoding) != "" {
		return api.Errorf(api.CodeTooLarge, "a sign-in's body is at most 4 KiB, with a Content-Length and no compression; send only the key")
	}
	if err := g.Decode(ctx, &body, "key"); err != nil {
		return err
	}
	digest := sha256.Sum256([]byte(body.Key))
	right := subtle.ConstantTimeCompare(digest[:], d.adminDigest[:]) == 1 && d.signingKey != nil
	if wait := d.guesses.Try(signInPace, ctx.Context().RemoteAddr(), right, d.now()); wait > 0 {
		err := api.Errorf(api.CodeRateLimited, "too many wrong keys from this address; try again in %d s", (wait+time.Second-1)/time.Second)
		err.RetryAfter = wait
		return err
	}
	if !right {
		g.Audit(ctx, "dashboard.sign_in", string(api.CodeUnauthorized))
		return api.Errorf(api.CodeUnauthorized, "that is not the admin key; use the server's RUNG_ADMIN_KEY")
	}
	g.Audit(ctx, "dashboard.sign_in", outcome(nil))
	return d.sendSession(ctx, d.extend(d.now()))
}

// renew keeps an open page signed in.
func (d *Dashboard) renew(ctx *fiber.Ctx) error {
	s, ok := d.open(ctx.Get("X-API-Key"))
	if !ok {
		return api.Errorf(api.CodeUnauthorized, "X-API-Key holds no live session; sign in with POST /dashboard/session")
	}
	return d.sendSession(ctx, d.extend(s.began))
}

func (d *Dashboard) sendSession(ctx *fiber.Ctx, s session) error {
	ctx.Set(fiber.HeaderCacheControl, "no-store")
	return ctx.JSON(struct {
		Token     string    `json:"token"`
		ExpiresAt time.Time `json:"expires_at"`
	}{d.seal(s), s.ends.UTC().Truncate(time.Second)})
}

// checkOrigin refuses a sign-in from another site's page, and from one whose
// name may have been pointed at this server by a stranger. That can't be done
// to an address or to localhost, nor under HTTPS, where the certificate would be wrong.
func (d *Dashboard) checkOrigin(origin, site, host string) error {
	if origin == "" && site == "" {
		return nil // Browsers send Origin with every POST.
	}
	page, err := url.Parse(origin)
	if err != nil || page.Host == "" || site != "same-origin" && (site != "" || !strings.EqualFold(page.Host, host)) {
		return api.Errorf(api.CodeForbidden, "the sign-in came from another site; open /dashboard on this server, and have any proxy pass Host on")
	}
	name := strings.ToLower(page.Hostname())
	if _, err := netip.ParseAddr(name); err == nil || page.Scheme == "https" ||
		name == "localhost" || strings.HasSuffix(name, ".localhost") || d.listed(name) {
		return nil
	}
	return api.Errorf(api.CodeForbidden,
		"signing in over plain HTTP at %.100q is not allowed; use HTTPS or the server's address, or add the name to RUNG_DASHBOARD_HOSTS", name)
}

func (d *Dashboard) listed(name string) bool {
	return slices.ContainsFunc(d.hosts, func(host string) bool { return strings.EqualFold(host, name) })
}
