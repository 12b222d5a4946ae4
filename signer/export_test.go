package signer

// These let the tests that need package passkeytest, which imports this one, use its own parts.
var (
	NewTerms       = newTerms[string]
	VerifyAsserted = verifyAsserted[string]
)
