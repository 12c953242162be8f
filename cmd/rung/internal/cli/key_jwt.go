package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tenants"
)

// jwtFlags register a signer of tokens on a key.
type jwtFlags struct {
	file string
	jwt  api.JWT
}

func (f *jwtFlags) add(flags *pflag.FlagSet, otherwise string) {
	flags.StringVar(&f.file, "jwt-public-key", "", "let LibreChat's tokens stand for the key, if the public key in this PEM `FILE` verifies them")
	flags.StringVar(&f.jwt.KID, "jwt-kid", "", "the kid that those tokens state, if not "+otherwise)
	flags.StringVar(&f.jwt.Issuer, "jwt-issuer", "", "their issuer, if not "+otherwise)
	flags.StringVar(&f.jwt.Audience, "jwt-audience", "", "their audience, if not "+otherwise)
}

// read checks the file here, so that a private key named by mistake isn't sent.
func (f *jwtFlags) read() (*api.JWT, error) {
	if f.file == "" {
		if f.jwt != (api.JWT{}) {
			return nil, errors.New("--jwt-kid, --jwt-issuer and --jwt-audience describe a signer; give its --jwt-public-key too")
		}
		return nil, nil
	}
	text, err := os.ReadFile(f.file)
	if err != nil {
		return nil, fmt.Errorf("--jwt-public-key: %w", err)
	}
	f.jwt.PublicKey = string(text)
	return &f.jwt, tenants.CheckJWT(&f.jwt)
}

func noteJWT(cmd *cobra.Command, key *api.Key) {
	if j := key.JWT; j != nil {
		note(cmd, "signed tokens stand for it, with the kid %q, the issuer %q and the audience %q", j.KID, j.Issuer, j.Audience)
	}
}
