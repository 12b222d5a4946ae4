// Package vault keeps secret values, and recognises them in text.
//
// A [Store] holds values on disk, each encrypted under a [Key] and bound to its
// [Ref]. A [Masker] copies a program's output and puts references where the
// values were. An [Index] finds values without holding them, from the
// fingerprints that a [Fingerprinter] made.
//
// A value is recognised verbatim, reversed, URL-encoded or JSON-escaped (once
// or twice), and in base64, base64url, base32 or hex at any alignment. Letter
// case, dots and line ends are ignored, which covers DNS names and wrapped
// lines. That stops accidents and simple tricks, but not a program that means
// to hide a value: compressing it is enough.
//
// Who may use a value is not decided here.
package vault
