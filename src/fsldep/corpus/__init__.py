"""From a corpus's files to a prepared store, and from a store to what training reads."""
