package auth

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const credentials = `# team keys
[default]
aws_access_key_id = WRITER
aws_secret_access_key = wr/ite+#;secret=

[assumed]
role_arn = arn:aws:iam::123456789012:role/other

[default]
AWS_ACCESS_KEY_ID=READER
aws_secret_access_key=readsecret  # for dashboards
millrace_read_only = True
`

func TestEncodingsGiveTheSameKeys(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(credentials)
	require.NoError(t, err)
	for _, text := range []string{credentials, "\ufeff" + credentials, strings.ReplaceAll(credentials, "\n", "\r\n"), strings.TrimSpace(credentials), utf16} {
		keys, err := parse([]byte(text))
		require.NoError(t, err)
		require.Equal(t, map[string]key{"WRITER": {"wr/ite+#;secret=", false}, "READER": {"readsecret", true}}, keys.byID)
		require.True(t, keys.Has("READER", "readsecret"))
		require.False(t, keys.Has("WRITER", "readsecret"))
		require.False(t, keys.Has("", ""))
	}
}

func TestFaultsAreNamedWithoutSecrets(t *testing.T) {
	const profile = "[a]\naws_access_key_id = A\naws_secret_access_key = hunter2\n"
	for text, want := range map[string]string{
		"":                                      "no profile has an aws_access_key_id",
		"[a]\naws_access_key_id = A":            "profile [a]: aws_secret_access_key is missing",
		"[a]\naws_secret_access_key = hunter2":  "profile [a]: aws_access_key_id is missing",
		"[a]\naws_secret_access_key hunter2":    "line 2: key-value delimiter not found",
		"[a]\nx = \"\"\"hunter2\ny = hunter2\n": "a quoted value is not closed",
		"[a\n":                                  "line 1: unclosed section",
		profile + profile:                       "another profile has the access key A",
		profile + "millrace_read_only = yes":    `must be true or false, not "yes"`,
		profile + "millrace_readonly = true":    "unknown setting millrace_readonly",
	} {
		_, err := parse([]byte(text))
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
