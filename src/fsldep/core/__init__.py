"""What all other parts use: parses, vocabularies, text rules, typed settings and files."""
