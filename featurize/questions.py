"""A user's own question, as the template that an instruction or vision-language model reads."""

from ..support.errors import MemeError
from ..tasks import Task

_MOST_CHARACTERS = 1000


def question_template(task: Task, question: str | None) -> str:
    """The task's prompt, or the user's question after the context. Its braces are text, but for the query's name."""
    if question is None:
        return task.question
    literal = _escaped(question)
    if task.query:
        literal = literal.replace(_escaped(_place_of_query(task)), "{query}")
    return "{context}\n" + literal


def check_question(task: Task, question: str | None) -> None:
    if question and len(question) > _MOST_CHARACTERS:
        raise MemeError(f"The question has {len(question):,} characters, past the limit of {_MOST_CHARACTERS:,}.")
    if question and task.query and _place_of_query(task) not in question:
        raise MemeError(f"The question must say where each {task.query} goes. Put {_place_of_query(task)} in it.")


def _place_of_query(task: Task) -> str:
    return "{" + str(task.query) + "}"


def _escaped(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
