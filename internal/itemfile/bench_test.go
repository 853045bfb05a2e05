package itemfile

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// BenchmarkRead measures a row of each format.
func BenchmarkRead(b *testing.B) {
	const (
		typed = `{"Item":{"id":{"N":"%d"},"zip":{"S":"02139"},"customer":{"M":{"name":{"S":"Ada Lovelace"},"verified":{"BOOL":true},` +
			`"address":{"M":{"city":{"S":"Cambridge"},"zip":{"S":"02139"}}}}},"lines":{"L":[{"M":{"sku":{"S":"A-1042"},"price":{"N":"19.99"}}},{"N":"3"}]},` +
			`"tags":{"SS":["gift","rush"]},"note":{"S":"%s"}}}`
		plain = `{"id":%d,"zip":"02139","customer":{"name":"Ada Lovelace","verified":true,"address":{"city":"Cambridge","zip":"02139"}},` +
			`"lines":[{"sku":"A-1042","price":19.99},3],"tags":["gift","rush"],"note":"%s"}`
	)
	for _, format := range []struct{ name, head, row, tail string }{
		{"dynamodb", "", typed + "\n", ""},
		{"jsonl", "", plain + "\n", ""},
		{"json", "[", plain + ",\n", `{"id":0}]`},
		{"csv", "id,zip,name,city,sku,price,note\n", "%d,02139,Ada Lovelace,Cambridge,A-1042,19.99,%s\n", ""},
	} {
		b.Run(format.name, func(b *testing.B) {
			file, note := []byte(format.head), strings.Repeat("x", 100)
			for id := range b.N {
				file = fmt.Appendf(file, format.row, id, note)
			}
			file = append(file, format.tail...)
			b.ReportAllocs()
			b.ResetTimer()
			require.NoError(b, Read(bytes.NewReader(file), Options{Table: table}, func(row Row) error { return row.Err }))
		})
	}
}
