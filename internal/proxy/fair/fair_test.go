package fair

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestAgentsThatWantMoreEndUpEqual(t *testing.T) {
	shares := Shares{Total: 1000}
	for shares.Take("first", 1) {
	}
	if held := shares.held["first"]; held != 750 {
		t.Fatalf("a lone agent got %d", held)
	}
	agents := []string{"first", "second", "third"}
	for range 2000 {
		for _, agent := range agents {
			if shares.held[agent] > 0 {
				shares.Give(agent, 1)
			}
			for shares.Take(agent, 1) {
			}
		}
	}
	for _, agent := range agents {
		if held := shares.held[agent]; held < 295 || held > 305 {
			t.Errorf("%s holds %d", agent, held)
		}
	}
	if !shares.Take("newcomer", 90) {
		t.Error("no room was left")
	}
}

func TestAWaitEndsWithRoomOrItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := NewPool(2)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if !pool.Take(ctx, "a", 1, time.Hour) || pool.Take(ctx, "a", 1, time.Hour) || !pool.Take(ctx, "b", 1, 0) || pool.Take(t.Context(), "b", 1, time.Second) {
			t.Fatal("one agent took both")
		}
		pool.Give("b", 1)
		time.AfterFunc(time.Second, func() { pool.Give("a", 1) })
		if !pool.Take(t.Context(), "a", 1, time.Hour) || pool.Usage("").Used != 1 || len(pool.queues) != 0 {
			t.Errorf("afterwards the pool is %+v", pool.Usage(""))
		}
	})
}
