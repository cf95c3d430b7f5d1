"""What was made elsewhere: another model's answers, and the user's own vectors, matched to the rows of a data set."""

from .. import support  # noqa: F401
