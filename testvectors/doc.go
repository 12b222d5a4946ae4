// Package testvectors holds frozen logs, bundles, proofs and homes, each with the
// result that a verifier must give, as files that any language can read. README.md
// describes them. The package itself has only the tests that hold fwlog to them.
package testvectors
