"""Fixed word vectors: from a GloVe text file, or from a hub model's embedding table."""

from functools import lru_cache
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from ..artifacts.arrays import State, pack
from ..features.projection import principal_axes
from ..support.checkpoints.locating import loading, locate
from ..support.errors import MemeError

DEFAULT = "sentence-transformers/all-MiniLM-L6-v2"
_WIDTH = 50
_UNKNOWN = "[unknown word]"


@lru_cache(maxsize=1)
def load_word_vectors(source: str, digest: str = "") -> State:
    """Folds and seeds share the result. A file's `digest` only keeps an edited file from being taken for the old."""
    tokenizer, vectors = _glove(Path(source)) if Path(source).is_file() else _embedding_table(source)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return {"tokenizer": pack(tokenizer.to_str()), "vectors": vectors.astype(np.float16)}


def _glove(path: Path) -> tuple[Tokenizer, np.ndarray]:
    vectors: dict[str, np.ndarray] = {}
    width = 0
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for line, text in enumerate(file, 1):
            cells = text.split()
            if not cells or (line == 1 and len(cells) == 2):  # word2vec's files start with their size.
                continue
            width = width or len(cells) - 1
            try:
                # A few of GloVe's words hold spaces.
                vectors.setdefault(" ".join(cells[:-width]), np.array(cells[-width:], np.float16).reshape(width))
            except ValueError as error:
                raise MemeError(
                    f"{path}, line {line}: expected a word and {width} numbers, as in GloVe's files."
                ) from error
    if not vectors:
        raise MemeError(f"{path} holds no word vectors.")
    vectors[_UNKNOWN] = np.zeros(width, np.float16)
    tokenizer = Tokenizer(models.WordLevel({word: index for index, word in enumerate(vectors)}, _UNKNOWN))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    return tokenizer, np.stack(list(vectors.values()))


def _embedding_table(checkpoint: str) -> tuple[Tokenizer, np.ndarray]:
    """Reduced to GloVe-50's width and spread, which the networks' sizes suit."""
    from transformers import AutoModel

    from ..support.checkpoints.pretrained import load_model, load_tokenizer

    location = locate(checkpoint, "--word-vectors /path/to/folder")
    with loading(checkpoint):
        table = load_model(AutoModel, location, unused=("pooler",)).get_input_embeddings().weight.detach().numpy()
        tokenizer = load_tokenizer(location).backend_tokenizer
    centred = table - table.mean(0)
    reduced = centred @ principal_axes(centred, _WIDTH)
    return tokenizer, 0.6 * reduced / reduced.std()
