"""From a word and its texts to the `Contexts` that a few-shot method reads."""
