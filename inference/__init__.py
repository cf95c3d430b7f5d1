"""Using a trained run on new data."""

from .. import support  # noqa: F401
from .evaluation import evaluate
from .model import Model, load_model
from .predicting import predict
from .vectors import Vectors, load_vectors

__all__ = ["Model", "Vectors", "evaluate", "load_model", "load_vectors", "predict"]
