"""A model's answers as cards, for the gallery, the report and the live page."""
