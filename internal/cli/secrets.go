package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/aws/aws-sdk-go-v2/config"
)

const credentialsFile = "credentials"

// Secrets keeps a cluster's secrets in one directory.
type Secrets struct {
	Init SecretsInit `cmd:"" help:"Generate whichever of credentials, nats-password and subscriber-password a directory lacks."`
	Env  SecretsEnv  `cmd:"" help:"Print the AWS variables for a shell to evaluate."`
}

// SecretsInit generates secrets, and never replaces one.
type SecretsInit struct {
	Dir string `arg:"" help:"Directory for the secrets."`
}

// Help describes the command.
func (c *SecretsInit) Help() string {
	return `Examples:

  millrace secrets init ./secrets`
}

// Run writes the missing files.
func (c *SecretsInit) Run() error {
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return err
	}
	profile := func(name string) string {
		return fmt.Sprintf("[%s]\naws_access_key_id = MILL%s\naws_secret_access_key = %s\n", name, rand.Text()[:16], rand.Text())
	}
	return errors.Join(
		c.create(credentialsFile, profile("default")+"\n"+profile("read-only")+"millrace_read_only = true\n"),
		c.create("nats-password", rand.Text()+"\n"),
		c.create("subscriber-password", rand.Text()+"\n"),
	)
}

// create makes a file appear whole or not at all, and leaves an existing one alone.
func (c *SecretsInit) create(name, text string) error {
	draft, err := os.CreateTemp(c.Dir, ".draft-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(text)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), filepath.Join(c.Dir, name)); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// SecretsEnv prints one key as shell commands.
type SecretsEnv struct {
	Credentials string `required:"" placeholder:"FILE" help:"The services' credentials file."`
	Profile     string `default:"default" help:"The key to print: default, read-only or one of your own."`
	Endpoint    string `default:"http://127.0.0.1:8000" placeholder:"URL" help:"Where clients reach Millrace (default: ${default})."`
}

// Help describes the command.
func (c *SecretsEnv) Help() string {
	return `Examples:

  millrace secrets env --credentials secrets/credentials --profile read-only
  eval "$(docker compose exec -T router millrace secrets env)"`
}

// Run prints the variables.
func (c *SecretsEnv) Run(ctx context.Context) error {
	profile, err := config.LoadSharedConfigProfile(ctx, c.Profile, func(o *config.LoadSharedConfigOptions) {
		o.CredentialsFiles, o.ConfigFiles = []string{c.Credentials}, []string{}
	})
	if err != nil || !profile.Credentials.HasKeys() {
		return errors.Join(fmt.Errorf("%s has no key in a profile [%s]", c.Credentials, c.Profile), err)
	}
	export := func(name, value string) {
		fmt.Printf("export %s='%s'\n", name, strings.ReplaceAll(value, "'", `'\''`))
	}
	export("AWS_ACCESS_KEY_ID", profile.Credentials.AccessKeyID)
	export("AWS_SECRET_ACCESS_KEY", profile.Credentials.SecretAccessKey)
	export("AWS_REGION", "us-east-1")
	export("AWS_DEFAULT_REGION", "us-east-1")
	export("AWS_ENDPOINT_URL_DYNAMODB", c.Endpoint)
	export("AWS_ENDPOINT_URL_DYNAMODB_STREAMS", c.Endpoint)
	return nil
}
