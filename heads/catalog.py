"""The table of heads. Another package adds to it through the entry point group `meme.heads`."""

from ..support.registry import Lazy, Registry
from .base import Head

HEADS = Registry[type[Head]](
    "head",
    {
        "mlp": Lazy("meme.heads.mlp:Mlp"),
        "attention": Lazy("meme.heads.attention:Attention"),
        "linear": Lazy("meme.heads.linear:Linear"),
        "kernel": Lazy("meme.heads.kernel:Kernel"),
        "xgboost": Lazy("meme.heads.boosted:Boosted"),
        "tree": Lazy("meme.heads.tree:Tree"),
        "matchpyramid": Lazy("meme.heads.matchpyramid:MatchPyramid"),
        "multimodal": Lazy("meme.heads.multimodal:Multimodal"),
    },
)
