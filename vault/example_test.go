package vault_test

import (
	"fmt"
	"log"
	"os"

	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/vault"
)

func Example() {
	dir, err := os.MkdirTemp("", "vault")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)

	store, key, db := vault.Store(dir), vault.NewKey(), vault.Ref{Name: "db", Field: "password"}
	if err := store.Create(key, vault.Custody{}); err != nil {
		log.Panic(err)
	}
	if err := store.Put(key, map[vault.Ref][]byte{db: []byte("correct horse")}); err != nil {
		log.Panic(err)
	}
	values, err := store.Get(key, db)
	if err != nil {
		log.Panic(err)
	}

	masker := vault.NewMasker(os.Stdout, values)
	defer masker.Close()
	fmt.Fprint(masker, "signing in with correct")
	fmt.Fprint(masker, " horse, sent as Y29ycmVjdCBob3JzZQ==!\n")
	// Output: signing in with vault://db#password, sent as vault://db#password!
}

func ExampleIndex() {
	fingerprinter := vault.NewFingerprinter(signer.DigestKey{}) // a home has a random one
	index := fingerprinter.NewIndex()
	index.Add(7, fingerprinter.Fingerprint([]byte("correct horse")))

	text := []byte("dig 636f7272.65637420.686f727365.example")
	for _, match := range index.Find(text) {
		fmt.Printf("value %d is in %s\n", match.ID, text[match.Start:match.End])
	}
	// Output: value 7 is in 636f7272.65637420.686f727365
}
