package aws

import (
	"maps"
	"sync"
	"time"

	"github.com/fleetwright/fleetwright/pkg/cloud"
)

// batchRecordLifetime is how long an unused record is kept. Forgetting one is safe: the batch is then treated as
// unconfirmed, like one from before a restart.
const batchRecordLifetime = 30 * time.Minute

// batchRecords holds what this process knows about each batch.
type batchRecords struct {
	mu      sync.Mutex
	records map[string]*batchRecord
}

// batchRecord is what is known of one batch.
type batchRecord struct {
	touchedAt time.Time

	// Mutex is held while the batch is sent, and guards the fields below.
	sync.Mutex
	// preparedAt is zero for a batch from another process.
	preparedAt time.Time
	// tagsSpotRequests is true if its templates are known to do that.
	tagsSpotRequests bool
	// unconfirmedAt is the time of the last call that may have launched instances without our seeing its reply. It is
	// zero if there was no such call.
	unconfirmedAt time.Time
	// outcome is the final outcome, once there is one. It is kept because sending a rejected batch again could launch
	// instances that its Machines no longer expect.
	outcome *cloud.Outcome
}

// open records a batch that has never been sent.
func (b *batchRecords) open(id string, now time.Time, tagsSpotRequests bool) {
	if id != "" {
		b.find(id, now, &batchRecord{preparedAt: now, tagsSpotRequests: tagsSpotRequests})
	}
}

// get returns a batch's record. An unknown batch may have been sent until a moment ago.
func (b *batchRecords) get(id string, now time.Time) *batchRecord {
	return b.find(id, now, &batchRecord{unconfirmedAt: now})
}

func (b *batchRecords) find(id string, now time.Time, otherwise *batchRecord) *batchRecord {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.records[id] == nil {
		maps.DeleteFunc(b.records, func(_ string, r *batchRecord) bool { return now.Sub(r.touchedAt) > batchRecordLifetime })
		b.records[id] = otherwise
	}
	b.records[id].touchedAt = now
	return b.records[id]
}
