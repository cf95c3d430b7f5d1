"""Which codebook is put to the model, and about which memes."""

from collections.abc import Iterable
from pathlib import Path

from ..featurize.replies import ShownMeme
from ..support.console import say
from ..support.errors import MemeError, first_few
from ..support.files import StrPath, content_key
from ..tables.codebook import Codebook, codebook_path, find_codebook, read_codebook
from ..tables.table import label_key
from ..tasks import Dataset

BUILT_IN = Path(__file__).parent / "codebooks"


def choose_codebook(data: Dataset, given: StrPath | None) -> Codebook:
    """The one that is given, else the task's own, else the one beside the data."""
    if given:
        codebook = read_codebook(Path(given).expanduser())
    elif (built_in := BUILT_IN / f"{data.task.name}.toml").is_file():
        codebook = read_codebook(built_in)
        say(f"Using the built-in codebook of {data.task.name}. To reword it, copy {built_in} and add --codebook.")
    elif beside := find_codebook(data.path):
        codebook = beside
        say(f"Using the codebook {codebook.path}.")
    else:
        raise MemeError(
            f"There is no codebook for {data.path}. Name one with --codebook, or save it as {codebook_path(data.path)}:"
            '\n\nquestion = "Does the meme attack anyone?"\n\n[classes]\n'
            'harmful = "It insults or threatens a person or a group."\nharmless = "It targets nobody."'
        )
    _check_fits(codebook, data)
    if not codebook.question.strip() and not any(codebook.classes.values()):
        say(f"{codebook.path.name} has no question and no definitions, so the model gets only the classes' names.")
    return codebook


def _check_fits(codebook: Codebook, data: Dataset) -> None:
    if len(codebook.classes) < 2 and not codebook.several:
        raise MemeError(f"{codebook.path} has one class, which leaves no choice. Add another under [classes].")
    task = data.task
    if not task.labels:
        return
    labellings = [task.labels, *(view.labels for view in task.views.values())]
    own = set(map(label_key, codebook.classes))
    if codebook.several or all(own != set(map(label_key, labels)) for labels in labellings):
        raise MemeError(
            f"{data.path} holds {task.name} data, so each answer must be one of {first_few(task.labels)}. "
            f"Give {codebook.path} just these classes; or, to ask it about whole memes, add --task classify."
        )


def in_random_order(contents: Iterable[ShownMeme]) -> list[ShownMeme]:
    """Copies come once. The order follows from the content alone, so a larger --count keeps the earlier memes."""
    distinct = {content.key: content for content in contents}
    return sorted(distinct.values(), key=lambda content: content_key("order of asking", content.key))
