"""From files to a prepared store: readers, parsing, downloads."""
