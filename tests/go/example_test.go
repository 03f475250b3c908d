package suite

import (
	"testing"
	"time"
)

func TestExampleClosesTheOrder(t *testing.T) {
	t.Parallel()
	closed := make(chan string, 8)

	must(t, sendTimeout(t.Context(), shared.nameServer(), "order-42"))
	c, err := consumeTimeouts(shared.nameServer(), func(order string) { closed <- order })
	must(t, err)
	defer c.Shutdown()

	select {
	case order := <-closed:
		equal(t, "order", order, "order-42")
	case <-time.After(generous):
		t.Fatal("no order was closed")
	}
}
