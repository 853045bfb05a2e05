package bench

import (
	"bytes"
	"slices"
	"strconv"
)

const (
	batchGetSize = 50
	scanSize     = 1000
	tableName    = `{"TableName":"`
)

func (w *worker) get() error {
	id := w.key()
	if w.sdk != nil {
		return w.sdk.get(id)
	}
	reply, err := w.getReply(id)
	if err != nil {
		return err
	}
	return w.checkOne(reply, id)
}

func (w *worker) getReply(id int) ([]byte, error) {
	return w.send("GetItem", appendKey(w.begin(tableName, `","ConsistentRead":true,"Key":`), id), `}`)
}

// version reads an item, checks it in full and returns its version.
func (w *worker) version(id int) (int64, error) {
	reply, err := w.getReply(id)
	if err != nil {
		return 0, err
	}
	return w.data.readOnly(reply, id)
}

func (w *worker) selectByKey() error {
	id := w.key()
	b := w.begin(`{"ConsistentRead":true,"Statement":"SELECT * FROM \"`, `\" WHERE pk = ? AND sk = ?","Parameters":[`)
	reply, err := w.send("ExecuteStatement", appendKeyParameters(b, id), `]}`)
	if err != nil {
		return err
	}
	return w.checkOne(reply, id)
}

func appendKeyParameters(dst []byte, id int) []byte {
	dst = appendPK(append(dst, `{"S":"`...), id)
	return append(appendSK(append(dst, `"},{"S":"`...), id), `"}`...)
}

func (w *worker) checkOne(reply []byte, id int) error {
	if err := w.checkGroup(reply, id); err != nil {
		return err
	}
	return w.check(reply, 1, func(got int) bool { return got == id })
}

func (w *worker) checkGroup(reply []byte, id int) error {
	if w.scratch = appendPK(w.scratch[:0], id); !bytes.Contains(reply, w.scratch) {
		return wrongReply(reply, "the partition key %s", w.scratch)
	}
	return nil
}

func (w *worker) queryTable() error {
	return w.query(`","KeyConditionExpression":"pk = :k","ExpressionAttributeValues":{":k":{"S":"`, appendPK)
}

func (w *worker) queryIndex() error {
	return w.query(`","IndexName":"by-g","KeyConditionExpression":"g = :k","ExpressionAttributeValues":{":k":{"S":"`, appendG)
}

// query reads one whole group, which takes several pages if items are large.
func (w *worker) query(condition string, appendValue func([]byte, int) []byte) error {
	id := w.key()
	var cursor []byte
	for found := 0; found < groupSize; {
		reply, err := w.send("Query", appendCursor(append(appendValue(w.begin(tableName, condition), id), `"}}`...), cursor), `}`)
		if err != nil {
			return err
		}
		count := intField(reply, `Count"`) // or ScannedCount, which is the same
		if found += count; found < groupSize {
			cursor = field(reply, "LastEvaluatedKey")
		}
		if found > groupSize || (found < groupSize && cursor == nil) {
			return wrongReply(reply, "%d items", groupSize)
		}
		if err := w.checkGroup(reply, id); err != nil {
			return err
		}
		if err := w.check(reply, count, func(got int) bool { return got/groupSize == id/groupSize }); err != nil {
			return err
		}
	}
	return nil
}

func appendCursor(dst, cursor []byte) []byte {
	if len(cursor) == 0 {
		return dst
	}
	return append(append(dst, `,"ExclusiveStartKey":`...), cursor...)
}

// scan examines the next scanSize items, going round the table, and keeps a tenth of them.
func (w *worker) scan() error {
	for left := scanSize; left > 0; {
		b := w.begin(tableName, `","FilterExpression":"begins_with(h, :tenth)","ExpressionAttributeValues":{":tenth":{"S":"h0"}},"Limit":`)
		reply, err := w.send("Scan", appendCursor(strconv.AppendInt(b, int64(left), 10), w.cursor), `}`)
		if err != nil {
			return err
		}
		scanned, count := intField(reply, "ScannedCount"), intField(reply, `"Count"`)
		// Two items of each group pass the filter, and a page may cut a group at either end.
		if scanned > left || count < scanned/10-4 || count > scanned/10+4 || (scanned == 0 && len(w.cursor) == 0) {
			return wrongReply(reply, "a tenth of up to %d items", left)
		}
		if err := w.check(reply, count, func(got int) bool { return got%10 == 0 }); err != nil {
			return err
		}
		left -= scanned
		w.cursor = append(w.cursor[:0], field(reply, "LastEvaluatedKey")...)
	}
	return nil
}

func (w *worker) batchGet() error {
	ids := w.distinctKeys(batchGetSize)
	b := w.begin(`{"RequestItems":{"`, `":{"Keys":[`)
	for _, id := range ids {
		b = append(appendKey(b, id), ',')
	}
	reply, err := w.send("BatchGetItem", b[:len(b)-1], `]}}}`)
	for left := len(ids); err == nil; {
		unprocessed := field(reply, "UnprocessedKeys")
		count := left - bytes.Count(unprocessed, []byte(`"pk"`))
		if err := w.check(reply, count, func(got int) bool { return slices.Contains(ids, got) }); err != nil {
			return err
		}
		if left -= count; left == 0 {
			break
		}
		reply, err = w.sendUnprocessed("BatchGetItem", unprocessed)
	}
	return err
}

func (w *worker) sendUnprocessed(operation string, unprocessed []byte) ([]byte, error) {
	return w.send(operation, append(append(w.body[:0], `{"RequestItems":`...), unprocessed...), `}`)
}

// countIndex returns the number of entries in an index.
func (w *worker) countIndex(x index) (total int, _ error) {
	for cursor := []byte(nil); ; {
		reply, err := w.send("Scan", appendCursor(w.begin(tableName, `","Select":"COUNT","IndexName":"`+x.name+`"`), cursor), `}`)
		if err != nil {
			return 0, err
		}
		total += intField(reply, `"Count"`)
		if cursor = field(reply, "LastEvaluatedKey"); cursor == nil {
			return total, nil
		}
	}
}

// awaitEntry returns once an index holds the given version of an item.
func (w *worker) awaitEntry(x index, r row) error {
	return poll(w.ctx, "the index "+x.name+" to show a write", func() (bool, error) {
		b := w.begin(tableName, `","Select":"COUNT","IndexName":"`+x.name+`","KeyConditionExpression":"`+x.attribute+` = :k AND v = :v"`)
		b = x.appendValue(append(b, `,"ExpressionAttributeValues":{":k":{"S":"`...), r.id)
		reply, err := w.send("Query", strconv.AppendInt(append(b, `"},":v":{"N":"`...), r.version, 10), `"}}}`)
		return intField(reply, `"Count"`) == 1, err
	})
}

// awaitIndexes returns once every index holds the item that this worker wrote last.
func (w *worker) awaitIndexes() error {
	if w.lastWrite < 0 || w.table.kind != indexed {
		return nil
	}
	version, err := w.version(w.lastWrite) // another worker may have written it since
	for _, x := range indexes {
		if err == nil {
			err = w.awaitEntry(x, row{w.lastWrite, version})
		}
	}
	return err
}
