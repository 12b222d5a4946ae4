package door

import (
	"maps"
	"sync"
	"time"
)

// expiring is a map whose entries end by themselves. The zero value is empty.
type expiring[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]entry[V]
}

type entry[V any] struct {
	value V
	end   time.Time
}

// add reports false, and changes nothing, if key is there already.
func (e *expiring[K, V]) add(key K, value V, life time.Duration) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	// The monotonic clock stands still while a laptop sleeps, so go by the wall clock.
	now := time.Now().Round(0)
	maps.DeleteFunc(e.entries, func(_ K, old entry[V]) bool { return !now.Before(old.end) })
	if _, taken := e.entries[key]; taken {
		return false
	}
	if e.entries == nil {
		e.entries = make(map[K]entry[V])
	}
	e.entries[key] = entry[V]{value, now.Add(life)}
	return true
}

func (e *expiring[K, V]) get(key K) (V, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	found := e.entries[key]
	return found.value, time.Now().Before(found.end)
}

// take is get for what can be had once.
func (e *expiring[K, V]) take(key K) (V, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	found := e.entries[key]
	delete(e.entries, key)
	return found.value, time.Now().Before(found.end)
}
