"""`meme estimate`: each class's share of a corpus, and how it is shown."""
