"""Turn blocks of tokens into batches of triples, in tensor operations that run on any device.

`blocks` reads the tokens. `base` has the steps that all feeds share. `windows`, `arcs` and
`labelled` each make one kind of triple.
"""
