package suite

import (
	"reflect"
	"testing"
	"time"
)

const (
	// Only a broken broker gets near this.
	generous = 90 * time.Second
	// Too short for the client's own route refresh (30 s) to be what helped.
	prompt = 20 * time.Second
)

func eventually(patience time.Duration, condition func() bool) bool {
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// notBefore compares whole milliseconds, which is all that the protocol carries.
func notBefore(t *testing.T, got arrival, due time.Time) {
	t.Helper()
	if early := due.UnixMilli() - got.at.UnixMilli(); early > 0 {
		t.Errorf("%q arrived %d ms early", got.Body, early)
	}
}
