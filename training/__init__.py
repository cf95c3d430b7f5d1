"""What heads, fine-tuning and ensembles share: samplers, folds, the loop, the decision rule and scores."""
