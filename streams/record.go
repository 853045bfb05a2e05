package streams

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"time"

	"github.com/go-faster/jx"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/log"
	"github.com/millrace-db/millrace/streams/wire"
)

// Region is the one that stored records name. The Streams API gives its caller's instead.
const Region = "us-east-1"

// A record begins with its position, in its eventID, and ends with all that Lambda and the Streams
// API spell differently. So it is served without being parsed.
const (
	recordStart    = `{"eventID":"`
	regionField    = `,"awsRegion":`
	lambdaIdentity = `,"userIdentity":{"type":"Service","principalId":"dynamodb.amazonaws.com"}`
	apiIdentity    = `,"userIdentity":{"Type":"Service","PrincipalId":"dynamodb.amazonaws.com"}`
)

// Record is one change, in the JSON that Lambda handlers get.
type Record []byte

func (r Record) position() wire.Position {
	var id [12]byte
	_, _ = hex.Decode(id[:], r[len(recordStart):][:2*len(id)]) // the relay wrote it
	return wire.Position{Time: int64(binary.BigEndian.Uint64(id[:])), Index: binary.BigEndian.Uint32(id[8:])}
}

// WriteForAPI writes the record as GetRecords returns it.
func (r Record) WriteForAPI(w *jx.Writer, region string) {
	w.Raw(r[:bytes.LastIndex(r, []byte(regionField))+len(regionField)])
	w.Str(region)
	if bytes.HasSuffix(r, []byte(lambdaIdentity+"}")) {
		w.RawStr(apiIdentity)
	}
	w.ObjEnd()
}

// entry is a change on its way to a shard.
type entry struct {
	log.Change
	at    wire.Position
	frame uint64
}

// encoder writes the records of one stream and partition.
type encoder struct {
	partition catalog.PartitionID
	view      schema.StreamView
	keyNames  []string
	arn       string
}

func newEncoder(stream *catalog.Stream, partition catalog.PartitionID, arn string) encoder {
	return encoder{partition, stream.View, (&schema.Table{Key: stream.Key}).KeyNames(nil), arn}
}

func (e *encoder) write(w *jx.Writer, change *entry) {
	name, either := "MODIFY", change.New
	if !change.New.Exists() {
		name, either = "REMOVE", change.Old
	} else if !change.Old.Exists() {
		name = "INSERT"
	}
	var id [16]byte
	binary.BigEndian.PutUint64(id[:], uint64(change.at.Time))
	binary.BigEndian.PutUint32(id[8:], change.at.Index)
	binary.BigEndian.PutUint32(id[12:], uint32(e.partition))
	w.RawStr(recordStart)
	w.Buf = hex.AppendEncode(w.Buf, id[:])
	w.RawStr(`","eventName":"`)
	w.RawStr(name)
	w.RawStr(`","eventVersion":"1.1","eventSource":"aws:dynamodb","dynamodb":{"ApproximateCreationDateTime":`)
	w.Int64(change.at.Time / int64(time.Second))

	size := writeKeys(w, e.keyNames, either)
	if e.view == schema.NewImageView || e.view == schema.BothImageView {
		size += writeImage(w, `,"NewImage":`, change.New)
	}
	if e.view == schema.OldImageView || e.view == schema.BothImageView {
		size += writeImage(w, `,"OldImage":`, change.Old)
	}
	w.RawStr(`,"SequenceNumber":"`)
	w.Buf = change.at.Append(w.Buf)
	w.RawStr(`","SizeBytes":`)
	w.Int(size)
	w.RawStr(`,"StreamViewType":"`)
	w.RawStr(string(e.view))
	w.RawStr(`"}` + regionField + `"` + Region + `","eventSourceARN":`)
	w.Str(e.arn)
	if change.Cause == log.ByExpiry {
		w.RawStr(lambdaIdentity)
	}
	w.ObjEnd()
}

func writeKeys(w *jx.Writer, names []string, it item.Item) (size int) {
	w.RawStr(`,"Keys":{`)
	for i, name := range names {
		if i > 0 {
			w.Comma()
		}
		value := it.Get(name)
		w.FieldStart(name)
		value.WriteJSON(w)
		size += len(name) + value.Size()
	}
	w.ObjEnd()
	return size
}

func writeImage(w *jx.Writer, field string, image item.Item) (size int) {
	if !image.Exists() {
		return 0
	}
	w.RawStr(field)
	image.WriteJSON(w)
	return image.Size()
}
