package itemfile

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
)

type types = map[string]item.Type

var table = &schema.Table{
	Key:     schema.KeySchema{Hash: []schema.KeyAttribute{{Name: "id", Type: item.Number}}},
	Indexes: []schema.Index{{Name: "by-zip", Key: schema.KeySchema{Hash: []schema.KeyAttribute{{Name: "zip", Type: item.String}}}}},
}

// read returns the items, faults and notes of a file as lines of text.
func read(file io.Reader, options Options) string {
	var lines []string
	options.Table, options.Note = table, func(note string) { lines = append(lines, "note: "+note) }
	err := Read(file, options, func(row Row) error {
		if row.Err != nil {
			lines = append(lines, (&LineError{row.Line, row.Err}).Error())
		} else {
			lines = append(lines, row.Item.String())
		}
		return nil
	})
	if err != nil {
		lines = append(lines, "stopped: "+err.Error())
	}
	return strings.Join(lines, "\n")
}

func encoded(t *testing.T, e encoding.Encoding, text string) string {
	text, err := e.NewEncoder().String(text)
	require.NoError(t, err)
	return text
}

func gzipped(t *testing.T, text string) string {
	var out strings.Builder
	w := gzip.NewWriter(&out)
	_, err := io.WriteString(w, text)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return out.String()
}

func TestEveryFormOfAFileGivesTheSameItems(t *testing.T) {
	const (
		first  = `{"id":{"N":"12345678901234567890123456789012345678"},"name":{"S":"Zoë"},"zip":{"S":"02139"}}`
		second = `{"id":{"N":"2"},"zip":{"S":"10001"}}`
		rows   = "12345678901234567890123456789012345678,Zoë,02139\n2,,10001\n"
		csv    = "id,name,zip\n" + rows
		plain1 = `{"id":12345678901234567890123456789012345678,"name":"Zoë","zip":"02139"}`
		plain2 = `{"id":"2","zip":10001}`
	)
	for name, test := range map[string]struct {
		text    string
		options Options
		note    string
	}{
		"export":        {text: `{"Item":` + first + "}\n" + `{"Item":` + second + "}\n"},
		"typed lines":   {text: first + "\r\n\r\n" + second},
		"typed array":   {text: "[" + first + "," + second + "]"},
		"scan":          {text: "{\n  \"Items\": [\n" + first + ",\n" + second + "\n],\n\"Count\": 2, \"ConsumedCapacity\": null}\n"},
		"scan pages":    {text: `{"Count":1,"Items":[` + first + `],"LastEvaluatedKey":{"id":{"N":"1"}}}{"Items":[` + second + `]}`},
		"plain lines":   {text: plain1 + "\n" + plain2 + "\n"},
		"plain array":   {text: "\ufeff[\n" + plain1 + ",\n" + plain2 + "\n]"},
		"csv":           {text: csv},
		"gzip":          {text: gzipped(t, csv[:20]) + gzipped(t, csv[20:])},
		"windows":       {text: "\ufeff" + strings.ReplaceAll(csv, "\n", "\r\n")},
		"semicolons":    {text: strings.ReplaceAll(csv, ",", ";")},
		"tabs":          {text: strings.ReplaceAll(csv, ",", "\t")},
		"spaces":        {text: strings.ReplaceAll(csv, ",", ", ")},
		"empty rows":    {text: "\n" + strings.ReplaceAll(csv, "\n", "\n,,\n\n")},
		"empty columns": {text: strings.ReplaceAll(csv, "\n", ",,\n")},
		"joined files":  {text: strings.Replace(csv, "\n2", "\n\ufeffid,name,zip\n2", 1)},
		"title":         {text: "Customers of \"Acme\", 2025\n\n" + csv, note: "note: skipping what is above the header on line 3\n"},
		"no header":     {text: rows, options: Options{Columns: []string{"id", "name", "zip"}}},
		"colons":        {text: strings.ReplaceAll(csv, ",", ":"), options: Options{Delimiter: ':'}},
		"utf-16":        {text: encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), csv)},
		"windows-1252":  {text: encoded(t, charmap.Windows1252, csv), options: Options{Encoding: "windows-1252"}},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, test.note+first+"\n"+second, read(iotest.OneByteReader(strings.NewReader(test.text)), test.options))
		})
	}
}

func TestRowsAreTypedOrRefusedByLine(t *testing.T) {
	whole := gzipped(t, "id\n1\n")
	for _, test := range []struct {
		text    string
		options Options
		want    string
	}{
		{"id,n,ok,b,ss,m\n1, 1.50 ,TRUE,AAE=,\"[\"\"b\"\",\"\"a\"\"]\",\"{\"\"x\"\":[1]}\"", Options{Types: types{"n": item.Number, "ok": item.Bool, "b": item.Binary, "ss": item.StringSet, "m": item.Map}},
			`{"b":{"B":"AAE="},"id":{"N":"1"},"m":{"M":{"x":{"L":[{"N":"1"}]}}},"n":{"N":"1.5"},"ok":{"BOOL":true},"ss":{"SS":["a","b"]}}`},
		{"id;a\n1.234,5;x", Options{Decimal: ','}, `"id":{"N":"1234.5"}`},
		{"id\n\"1,234.5\"", Options{Decimal: '.'}, `"id":{"N":"1234.5"}`},
		{"id;a\n1.5;x", Options{Decimal: ','}, `line 2: "id": "1.5" is not a number with a decimal comma`},
		{"id;a\n1.234;x", Options{}, `line 2: "id": the decimal mark of "1.234" is in doubt`},
		{`{"Items":[{"sku":"a"}],"id":1}`, Options{}, `{"Items":{"L":[{"M":{"sku":{"S":"a"}}}]},"id":{"N":"1"}}`},
		{`{"Item":{"a":1},"id":1}`, Options{}, `{"Item":{"M":{"a":{"N":"1"}}},"id":{"N":"1"}}`},
		{`{"id":1,"a":{"S":"x"}}`, Options{}, `"a":{"M":{"S":{"S":"x"}}}`},
		{`{"id":1}`, Options{Types: types{"nope": item.Number}}, `note: --type names ["nope"], which no item has`},

		{"Title\nid,a\n1,\"two\nlines\"\n\nx,b\n3,c", Options{}, "line 6: \"id\": \"x\" is not a number"},
		{"id,a\n,b", Options{}, `line 2: the key "id" is missing`},
		{"id,a\n1", Options{}, "line 2: the row has only 1 of the header's 2 cells"},
		{"id,a\n1,b,c", Options{}, `line 2: cell 3 holds "c"`},
		{"id,a\n1,\"b\n2,c\n", Options{}, "stopped: line 2: extraneous or missing \""},
		{"id,a,a\n", Options{}, `stopped: line 1: two columns are named "a"`},
		{"ID,a\n1,b", Options{}, `no CSV header names the key columns ["id"]`},
		{"id,a\r1,b\r", Options{}, "bare carriage return"},
		{"id,a\n1,Zo\xeb", Options{}, "line 2: the text is not UTF-8"},
		{"\ufeffid,a\n1,Zo\xeb", Options{}, "line 2: the text is not UTF-8"},
		{"i\x00d\x00\n\x00", Options{}, "--encoding utf-16le"},
		{"PK\x03\x04", Options{}, "spreadsheet"},
		{"id\n1", Options{Types: types{"age": item.Number}}, `--type names "age"`},
		{"id\n1", Options{Types: types{"id": item.String}}, `"id" is a key of type N`},
		{whole[:len(whole)-4], Options{}, "cut short"},

		{"{\"id\":1}\n\n{\"a\":\n1}\n{\"id\":3}", Options{}, "line 3: the key \"id\" is missing\n{\"id\":{\"N\":\"3\"}}"},
		{"[\n{\"id\":1},\n7\n]", Options{}, "line 3: an item must be a JSON object, not 7"},
		{"{\"id\":1}\n{\"id\":2\n{\"id\":3}", Options{}, "stopped: line 2: the JSON that starts here is not valid on line 3"},
		{"[{\"id\":1},\n{\"id\":2}", Options{}, "stopped: line 2: the file ends before its JSON does"},
		{"{\"id\":1}\nx", Options{}, "stopped: line 2: not valid JSON"},
		{"{\"id\":1,\"a\":\"\xeb\"}", Options{}, "line 1: the text is not UTF-8"},
		{`{"id":1,"` + strings.Repeat("x", 65536) + `":1}`, Options{}, "line 1: the name of an attribute has 65536 bytes"},
		{"id," + strings.Repeat("x", 65536) + "\n1,a", Options{}, "stopped: line 1: the name of an attribute has 65536 bytes"},
		{`{"id":1e200}`, Options{}, `line 1: "id": "1e200" is not a number`},
		{`{"id":true}`, Options{}, `line 1: "id": a JSON bool cannot have type N`},
		{`{"id":1,"zip":""}`, Options{}, `line 1: for the index by-zip, the key "zip" is empty`},
		{`{"id":1,"zip":"` + strings.Repeat("x", 2049) + `"}`, Options{}, `the key "zip" has 2049 bytes, and the limit is 2048`},
		{`{"id":1,"a":"` + strings.Repeat("x", item.MaxSize) + `"}`, Options{}, "line 1: the item has 409605 bytes"},
		{`{"id":1,"a":` + strings.Repeat("[", 33) + strings.Repeat("]", 33) + `}`, Options{}, "nested more than 32 deep"},
		{`{"Item":{"id":{"S":"1"}}}`, Options{}, `line 1: the key "id" must have type N, not S`},
		{`{"Item":{"id":{"N":"1"},"zip":{"N":"1"}}}`, Options{}, `for the index by-zip, the key "zip" must have type S, not N`},
		{`{"Item":{"id":{"N":"1"},"a":{"SS":[]}}}`, Options{}, "may not be empty"},
		{`{"id":1}`, Options{Format: DynamoDB}, "line 1: not DynamoDB JSON"},
		{`{"id":{"N":"1"}}`, Options{Types: types{"a": item.Number}}, "states its own types"},
	} {
		require.Contains(t, read(strings.NewReader(test.text), test.options), test.want, "%.100q", test.text)
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, bytes.Repeat([]byte("x"), len(p))), nil }

func TestAnOpenQuoteDoesNotSwallowMemory(t *testing.T) {
	for _, opening := range []string{"id,a\n1,\"", "{\"id\":1}\n{\"a\":\""} {
		require.Contains(t, read(io.MultiReader(strings.NewReader(opening), endless{}), Options{}), "stopped: line 2: the row goes on for more than 16 MiB")
	}
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	const text = `{"b":{"B":"AAE="},"bs":{"BS":["AA=="]},"id":{"N":"%d"},"l":{"L":[{"NULL":true},{"BOOL":false},{"M":{}},{"L":[]}]},` +
		`"ns":{"NS":["-1","0.00000000000000000000000000000000000001"]},"s":{"S":"\"é\n"},"ss":{"SS":["","a"]}}`
	for _, format := range []Format{DynamoDB, Scan, JSON, JSONLines} {
		for count := range 3 {
			var file bytes.Buffer
			w, err := NewWriter(&file, format, count == 2)
			require.NoError(t, err)
			var want []string
			for id := range count {
				var it item.Item
				require.NoError(t, it.UnmarshalJSON(fmt.Appendf(nil, text, id)))
				require.NoError(t, w.Write(it))
				want = append(want, it.String())
			}
			require.NoError(t, w.Close())
			var options Options
			if count > 0 && (format == JSON || format == JSONLines) {
				options.Types = types{"b": item.Binary, "bs": item.BinarySet, "ns": item.NumberSet, "ss": item.StringSet}
			}
			require.Equal(t, strings.Join(want, "\n"), read(&file, options), format)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{"t\nid;a\n1;\"b\"\n", `{"Item":{"id":{"N":"1"}}}`, `[{"id":1,"a":[{"b":null}]}]`, `{"Items":[{"id":{"N":"1"}}],"Count":1}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_ = Read(strings.NewReader(text), Options{Table: table}, func(row Row) error {
			if row.Err == nil {
				var again item.Item
				require.NoError(t, again.UnmarshalJSON([]byte(row.Item.String())))
				require.Equal(t, row.Item, again)
				require.True(t, item.Canonical(row.Item))
			}
			return nil
		})
	})
}
