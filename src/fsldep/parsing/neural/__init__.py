"""Our own parser: Chen and Manning's (2014) transition parser, with a window tagger.

`parser.py` offers a saved one as a `Parser`. It and `treebank.py` import no PyTorch or Numba.
"""
