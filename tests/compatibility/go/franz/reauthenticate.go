// Producing for as long as it takes a connection to authenticate again several times.

package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	saslHandshakeKey = 17
	apiVersionsKey   = 18
)

// Each connection begins with ApiVersions and a handshake, so any more handshakes are re-authentications.
type spareHandshakes struct{ atomic.Int64 }

func (s *spareHandshakes) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	switch key {
	case apiVersionsKey:
		s.Add(-1)
	case saslHandshakeKey:
		s.Add(1)
	}
}

func reauthenticate(ctx context.Context) error {
	var spare spareHandshakes
	client := newClient(kgo.WithHooks(&spare))
	defer client.Close()
	sent := 0
	for ; spare.Load() < int64(*count); sent++ {
		if err := client.ProduceSync(ctx, numbered(sent)).FirstErr(); err != nil {
			return err
		}
	}
	fmt.Printf("value %d\n", sent)
	return nil
}
