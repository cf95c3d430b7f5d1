"""What heads, fine-tuning and ensembles share: samplers, folds, the loop, the decision rule and scores."""

from .. import support  # noqa: F401
