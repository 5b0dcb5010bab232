"""Other tools' vector formats, read and written."""
