package vault_test

import (
	"testing"

	"github.com/fwlog/fwlog/internal/test/vaulttest"
)

func BenchmarkIndex(b *testing.B) {
	values := vaulttest.HundredValues()
	index := indexOf(values...)
	for name, text := range vaulttest.Outputs(values) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				index.Find(text)
			}
		})
	}
}
