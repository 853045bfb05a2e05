package route

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"sort"
	"sync"
	"time"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/smithy-go/logging"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
)

const (
	refreshEvery = 2 * time.Second // and only while requests are being made
	shunFor      = 10 * time.Second
)

// partitionMap is the reply to GET /millrace/map.
type partitionMap struct {
	Partitions []struct {
		Start schema.Key
		URL   string
		host  string
	}
	Tables map[string]struct {
		ID     schema.ID
		Key    string
		Ranged bool
	}
	source string // the endpoint's host
}

// directory keeps one client's copy of the map.
type directory struct {
	options *dynamodb.Options
	shunned sync.Map // by host, the time of its last failure

	mu      sync.Mutex
	latest  *partitionMap
	fetched time.Time
}

// owner returns the host for a request that was meant for the endpoint, or "" to leave it there.
func (d *directory) owner(endpoint *url.URL, input any) string {
	m := d.current(endpoint)
	if m == nil || m.source != endpoint.Host {
		return ""
	}
	name, attribute := subject(input)
	table, known := m.Tables[name]
	if !known {
		return ""
	}
	value := keyValue(attribute(table.Key))
	if value == nil {
		return ""
	}
	key := (&schema.Table{ID: table.ID, Ranged: table.Ranged}).QuerySpan(nil, []item.Value{value}, nil, schema.Bounds{}).Start
	above := sort.Search(len(m.Partitions), func(i int) bool { return bytes.Compare(m.Partitions[i].Start, key) > 0 })
	if above == 0 {
		return ""
	}
	host := m.Partitions[above-1].host
	if failed, ok := d.shunned.Load(host); ok && time.Since(failed.(time.Time)) < shunFor {
		return ""
	}
	return host
}

func (d *directory) shun(host string) { d.shunned.Store(host, time.Now()) }

func (d *directory) current(endpoint *url.URL) *partitionMap {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.fetched) > refreshEvery {
		d.fetched = time.Now()
		go d.refresh(&url.URL{Scheme: endpoint.Scheme, Host: endpoint.Host, Path: "/millrace/map"})
	}
	return d.latest
}

func (d *directory) refresh(address *url.URL) {
	m, err := d.fetch(address)
	if err != nil {
		d.options.Logger.Logf(logging.Warn, "cannot read Millrace's partition map: %v", err)
		return
	}
	for i, p := range m.Partitions {
		// A request that was meant to be encrypted stays so.
		if owner, err := url.Parse(p.URL); err == nil && owner.Scheme == address.Scheme {
			m.Partitions[i].host = owner.Host
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.latest = m
}

func (d *directory) fetch(address *url.URL) (*partitionMap, error) {
	ctx, cancel := context.WithTimeout(context.Background(), refreshEvery)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	if d.options.Credentials != nil {
		key, err := d.options.Credentials.Retrieve(ctx)
		if err == nil {
			err = v4.NewSigner().SignHTTP(ctx, key, request, fmt.Sprintf("%x", sha256.Sum256(nil)), "dynamodb", d.options.Region, time.Now())
		}
		if err != nil {
			return nil, err
		}
	}
	reply, err := d.options.HTTPClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %s", address, reply.Status)
	}
	m := &partitionMap{source: address.Host}
	return m, json.NewDecoder(reply.Body).Decode(m)
}
