"""Readers of the file formats that a corpus or a table may have."""
