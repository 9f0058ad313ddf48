package audit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/firma-composio/caddy-firma/internal/audit/keys"
)

// maintainEvery is how often the signing key is checked, the anchor is stored and old files are retired.
const maintainEvery = time.Minute

// maintain is the goroutine that waits on Caddy's storage, so that the writer need not.
func (l *Log) maintain(ctx context.Context) {
	tick := time.NewTicker(maintainEvery)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		case <-l.reconfigured:
		}
		if err := errors.Join(l.renewKey(ctx), l.anchor(ctx)); err != nil && ctx.Err() == nil {
			l.warn(err)
		}
		if err := l.retire(ctx); err != nil && ctx.Err() == nil {
			l.warn(fmt.Errorf("retiring old audit files: %w", err))
		}
	}
}

func (l *Log) renewKey(ctx context.Context) error {
	old := l.signer.Load()
	signer, err := keys.Current(ctx, l.storage(), l.settings.Load().RotateKey)
	if err == nil {
		l.signer.CompareAndSwap(old, signer) // RotateKey may have been quicker
	}
	return err
}

// RotateKey replaces the signing key at once, and returns the new key's id.
func (l *Log) RotateKey(ctx context.Context) (id string, err error) {
	signer, err := keys.Rotate(ctx, l.storage())
	if err != nil {
		return "", err
	}
	l.signer.Store(signer)
	return signer.ID, nil
}

// retire deletes the oldest files, once a signed event says that they may go. A file's
// age is the signed time of its last batch, which touching the file cannot change.
func (l *Log) retire(ctx context.Context) error {
	retain := l.settings.Load().Retain
	if retain <= 0 || !l.Status().Healthy {
		return nil
	}
	trusted, err := keys.Trusted(ctx, l.storage())
	if err != nil {
		return err
	}
	l.mu.Lock()
	current := l.base
	l.mu.Unlock()
	files, err := listFiles(l.dir)
	if err != nil {
		return err
	}
	var old []logFile
	var through uint64
	for i, f := range files {
		if f.number >= current.File {
			break
		}
		last, found, err := lastBatch(files[i:i+1], trusted)
		if err != nil {
			return err
		}
		if !found || f.number == 0 || last.Batch.Chain != current.Head.Chain {
			continue // not this log's to delete
		}
		if time.Since(last.Signed) <= retain {
			break
		}
		old, through = append(old, f), last.Batch.Seq
	}
	if len(old) == 0 {
		return nil
	}
	detail := fmt.Sprintf("files up to %s are older than %v", fileName(old[len(old)-1].number), retain)
	l.addEvent(Event{Kind: KindRetire, Through: through, Detail: detail})
	if err := l.Flush(ctx); err != nil {
		return err
	}
	for _, f := range old {
		if err := os.Remove(f.path); err != nil {
			return err
		}
	}
	return nil
}
