"""The background models, which learn a space from a corpus. Each is a LightningModule.

The paper's models are in `skipgram` and `depmatrix`. Each one chooses a feed (`feed/`), which turns
the blocks of text that `datamodule` loads into (target, context, label) triples. Their base class,
`KernelModel`, hands each batch of triples to a kernel (`kernels/`), which updates the weights.
"""

from fsldep.models.datamodule import TripleDataModule
from fsldep.models.depmatrix import DependencyMatrix
from fsldep.models.embedding_model import EmbeddingModel
from fsldep.models.feed.arcs import ArcFeed
from fsldep.models.feed.windows import WindowFeed
from fsldep.models.kernel_model import KernelModel
from fsldep.models.skipgram import DependencySkipGram, Joint, SkipGram

__all__ = [
    "ArcFeed",
    "DependencyMatrix",
    "DependencySkipGram",
    "EmbeddingModel",
    "Joint",
    "KernelModel",
    "SkipGram",
    "TripleDataModule",
    "WindowFeed",
]
