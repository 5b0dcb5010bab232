path: null  # a file, a folder of files, or a prepared store
builtin: null  # sample or wiki38m, in place of a path
format: auto  # or text, conllu, mediawiki, wikiextractor
encoding: utf-8
min_words: 1  # shorter lines of raw text are left out
parser: en_core_web_sm  # a spaCy model's name or folder; it parses the benchmarks too
language: null  # a code such as fr, which chooses the stop words; null: the parser's
workers: null  # processes that prepare the corpus; null: one for each core

lowercase: true
min_count: 5
heldout_words: 1000  # the most words in the heldout test; 0 trains on every sentence

block_tokens: null  # in one Lightning step of one rank; null: by corpus, device and ranks
loaders: null  # DataLoader processes; null: 3 for a GPU, or 1 for every 6 threads
