package ledger

// MoveLogKey moves the key that signs the heads of the log in dir, from the store
// of one [Options] to another's. Once both hold it, it calls switched, which is to
// see that the log is opened with to from now on. Only then does it erase the old copy.
func MoveLogKey(dir string, from, to Options, switched func() error) error {
	h := home(dir)
	seed, err := getSeed(from.logKeyStore(h), logKeyName)
	if err != nil {
		return err
	}
	if err := to.logKeyStore(h).Put(logKeyName, seed[:]); err != nil {
		return err
	}
	if err := switched(); err != nil {
		return err
	}
	return from.logKeyStore(h).Delete(logKeyName)
}
