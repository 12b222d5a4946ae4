// Command nothing is the empty Go program that fwhook is measured against.
package main

func main() {}
