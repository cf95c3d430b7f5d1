"""What the two kinds of instruction model behind `prompt` have in common."""

INSTRUCTION_MODELS = "a model of the T5 family, or a decoder-only one with a chat template"


def subject_span(question: str, subject: str) -> tuple[int, int]:
    """The characters of the subject's last mention, or all of a question that has no subject."""
    start = question.rfind(subject) if subject else 0
    return start, start + len(subject or question)
