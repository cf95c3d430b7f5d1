"""Learning which names annotators list for a caption, so that a model can propose them for a bare image."""
