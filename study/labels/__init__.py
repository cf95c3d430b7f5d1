"""Choosing the memes to label, and gathering the labels that they were given."""
