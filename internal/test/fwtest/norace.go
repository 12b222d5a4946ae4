//go:build !race

package fwtest

const raceEnabled = false
