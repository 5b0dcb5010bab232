"""The background models, which learn a space from a corpus: one LightningModule each."""

from fsldep.models.datamodule import TripleDataModule
from fsldep.models.depmatrix import DependencyMatrix
from fsldep.models.depskipgram import DependencySkipGram
from fsldep.models.embedding_model import EmbeddingModel
from fsldep.models.feed.arcs import ArcFeed
from fsldep.models.feed.windows import WindowFeed
from fsldep.models.joint import Joint
from fsldep.models.kernel_model import KernelModel
from fsldep.models.skipgram import SkipGram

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
