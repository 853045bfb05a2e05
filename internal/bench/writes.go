package bench

import (
	"strconv"
)

const (
	batchWriteSize  = 25
	transactionSize = 3

	updateExpression = "SET v = v + :one"
	updateCondition  = "v >= :one"
)

func (w *worker) put() error { return w.putRow(w.table.newRow(w.key())) }

func (w *worker) putRow(r row) (err error) {
	if w.sdk != nil {
		err = w.sdk.put(r)
	} else {
		err = w.write("PutItem", w.data.appendItem(w.begin(tableName, `","Item":`), r.id, r.version), `}`)
	}
	return w.wrote(r.id, err)
}

// write sends a request whose reply has nothing to say. Its effect is checked after the run.
func (w *worker) write(operation string, body []byte, end string) error {
	reply, err := w.send(operation, body, end)
	if err == nil && (len(reply) < len("{}") || reply[0] != '{') {
		return wrongReply(reply, "a JSON object")
	}
	return err
}

func (w *worker) wrote(id int, err error) error {
	if err == nil {
		w.lastWrite = id
	}
	return err
}

func (w *worker) updateAny() error { return w.update(w.key()) }
func (w *worker) updateHot() error { return w.update(0) }

func (w *worker) update(id int) error {
	if w.sdk != nil {
		return w.updated(id, w.sdk.update(id))
	}
	b := w.begin(tableName, `","UpdateExpression":"`+updateExpression+`","ConditionExpression":"`+updateCondition+
		`","ExpressionAttributeValues":{":one":{"N":"1"}},"Key":`)
	return w.updated(id, w.write("UpdateItem", appendKey(b, id), `}`))
}

func (w *worker) updateByStatement() error {
	id := w.key()
	b := w.begin(`{"Statement":"UPDATE \"`, `\" SET v = v + 1 WHERE pk = ? AND sk = ?","Parameters":[`)
	return w.updated(id, w.write("ExecuteStatement", appendKeyParameters(b, id), `]}`))
}

func (w *worker) updated(id int, err error) error {
	if err == nil && id < watchedItems {
		w.updates[id]++
	}
	return err
}

func (w *worker) batchWrite() error { return w.putAll(w.distinctKeys(batchWriteSize)) }

func (w *worker) putAll(ids []int) error {
	b := w.begin(`{"RequestItems":{"`, `":[`)
	for _, id := range ids {
		b = append(w.data.appendItem(append(b, `{"PutRequest":{"Item":`...), id, w.table.newRow(id).version), `}},`...)
	}
	reply, err := w.send("BatchWriteItem", b[:len(b)-1], `]}}`)
	for err == nil {
		unprocessed := field(reply, "UnprocessedItems")
		if unprocessed == nil {
			break
		}
		reply, err = w.sendUnprocessed("BatchWriteItem", unprocessed)
	}
	return w.wrote(ids[len(ids)-1], err)
}

func (w *worker) transact() error {
	b := append(w.body[:0], `{"TransactItems":[`...)
	var r row
	for _, id := range w.distinctKeys(transactionSize) {
		r = w.table.newRow(id)
		b = append(append(b, `{"Put":{"ConditionExpression":"attribute_exists(pk)","TableName":"`...), w.table.name...)
		b = append(w.data.appendItem(append(b, `","Item":`...), id, r.version), `}},`...)
	}
	b = append(append(b[:len(b)-1], `],"ClientRequestToken":"`...), w.table.runID...)
	return w.wrote(r.id, w.write("TransactWriteItems", strconv.AppendInt(b, r.version, 10), `"}`))
}
