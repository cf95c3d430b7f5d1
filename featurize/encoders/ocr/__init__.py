"""The encoder that reads the text in an image."""
