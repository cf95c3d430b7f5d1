"""One file for each thing that `--features` can name. `catalog.FEATURES` lists them."""

from .. import support  # noqa: F401
from .base import EncoderFeature, Feature, LabelFeature, Reading
from .catalog import FEATURES
from .feature_set import FeatureSet
from .inputs import Inputs

__all__ = ["FEATURES", "EncoderFeature", "Feature", "FeatureSet", "Inputs", "LabelFeature", "Reading"]
