package item_test

import (
	"math/big"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/item"
)

var canonical = regexp.MustCompile(`^(0|-?[1-9]\d*|-?(0|[1-9]\d*)\.\d*[1-9])$`)

func TestNumberSpellingAndSize(t *testing.T) {
	for _, c := range []struct {
		given, want string
		size        int
	}{
		{"0", "0", 1}, {"-0.00", "0", 1}, {"0e125", "0", 1},
		{"+5", "5", 2}, {".5", "0.5", 2}, {"5.", "5", 2}, {"1.e5", "100000", 2}, {"-1", "-1", 3},
		{"0042.1200", "42.12", 3}, {"1.5", "1.5", 3}, {"3.14159", "3.14159", 5}, {"123456", "123456", 4},
		{"1E125", "1" + strings.Repeat("0", 125), 2},
		{"1e-130", "0." + strings.Repeat("0", 129) + "1", 2},
		{"-" + strings.Repeat("9", 38), "-" + strings.Repeat("9", 38), 21},
	} {
		v := number(t, c.given)
		require.Equal(t, c.want, spelled(v), c.given)
		require.Equal(t, c.size, v.Size(), c.given)
	}
}

func TestBadNumbers(t *testing.T) {
	for message, texts := range map[string][]string{
		"cannot be converted":   {"", " 1", "1 ", "-", ".", "1e", "e1", "1.2.3", "1+2", "0x10", "1_0", "NaN", "1e9223372036854775808"},
		"overflow":              {"1e126", "-10e125", "0e126", "1e2147483648", "1e9223372036854775807"},
		"underflow":             {"1e-131", "0.1e-130", "0e-131", "1e-99999999999"},
		"38 significant digits": {strings.Repeat("1", 39), "1." + strings.Repeat("0", 100) + "1"},
	} {
		for _, text := range texts {
			_, err := item.ParseNumber(text)
			require.ErrorContains(t, err, message, text)
		}
	}
}

func TestNumbersMatchRationals(t *testing.T) {
	g := newGenerator(t)
	for range 5000 {
		x, y := g.decimal(), g.decimal()
		a, b := number(t, x), number(t, y)
		require.Regexp(t, canonical, spelled(a))
		require.Zero(t, exact(t, x).Cmp(exact(t, spelled(a))), x)
		require.Equal(t, exact(t, x).Cmp(exact(t, y)), item.Compare(a, b), "%s and %s", x, y)

		sum, err := item.Add(a, b)
		requireResult(t, new(big.Rat).Add(exact(t, x), exact(t, y)), sum, err)
		difference, err := item.Subtract(a, b)
		requireResult(t, new(big.Rat).Sub(exact(t, x), exact(t, y)), difference, err)
	}
}

// requireResult requires the exact result, or the error with which that would be refused as input.
func requireResult(t *testing.T, model *big.Rat, got item.Value, err error) {
	t.Helper()
	want, wantErr := item.ParseNumber(model.FloatString(170))
	require.Equal(t, wantErr, err)
	require.Equal(t, want, got)
}

func FuzzNumber(f *testing.F) {
	for _, seed := range []string{"0", "-1.50", "1e125", "+.5E-7", "0e-131", strings.Repeat("9", 38)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		v, err := item.ParseNumber(text)
		if err != nil {
			require.ErrorAs(t, err, new(item.Invalid))
			return
		}
		require.Regexp(t, canonical, spelled(v))
		require.Zero(t, exact(t, text).Cmp(exact(t, spelled(v))))
		require.Equal(t, v, number(t, spelled(v)))
	})
}
