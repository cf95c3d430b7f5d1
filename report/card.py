"""The model card: what a model is, how well it does, and what goes with it when it is passed on."""

import re

from ..artifacts.run import PROBABILITIES, Run, single_run
from ..pages.text_tables import as_markdown, markdown_text
from ..support.files import StrPath
from .methods import methods
from .names import description_of
from .repeating import how_to_repeat
from .score_tables import class_table
from .sources import bibtex_for, checkpoint_table, checkpoints_of
from .subject import Subject
from .summary import summary
from .wording import metric_meaning


def model_card(model: Run | StrPath) -> str:
    """As Markdown, for any run. It holds no path, id or training text."""
    return card_of(Subject.alone(model if isinstance(model, Run) else single_run(model)))


def card_of(subject: Subject) -> str:
    paragraphs, checkpoints = methods(subject), checkpoints_of(subject.parts)
    by_class = ["## Scores by class", as_markdown(class_table(subject.scores["per_class"])).strip()]
    blocks = [
        f"# Model card: {markdown_text(subject.configuration.name)}",
        *map(markdown_text, summary(subject)),
        metric_meaning(subject.schema.metric),
        markdown_text(f"{subject.caveat} On memes from other places, times or languages, expect lower scores."),
        *(by_class if subject.has_score else ()),
        "## What it keeps of its training data",
        "No image, and no whole text. Whoever gets this folder does get:",
        "\n".join(f"- {markdown_text(kept)}" for kept in _kept_of_the_data(subject)),
        "## Checkpoints and their licences",
        as_markdown(checkpoint_table(checkpoints)).strip() if checkpoints else "It uses no pretrained checkpoint.",
        "## To train it again",
        *how_to_repeat(subject.run),
        "## Methods",
        *map(_with_citations, paragraphs),
    ]
    if bibtex := bibtex_for(paragraphs):
        blocks.append(f"```bibtex\n{bibtex}\n```")
    return "\n\n".join(blocks) + "\n"


def _with_citations(paragraph: str) -> str:
    """As text, but for the [@key] that Pandoc and Quarto read."""
    return re.sub(r"\\\[(@\w+)\\\]", r"[\1]", markdown_text(paragraph))


def _kept_of_the_data(subject: Subject) -> list[str]:
    kept = [
        "The names of the labels and of the table's columns.",
        f"Each example's label and probabilities, under a hash of its content ({PROBABILITIES}). "
        "Someone who has a meme, or nearly its text, can tell whether it was in the data, and how it was labelled.",
    ]
    if subject.schema.options.group_column:
        kept.append("Each example's value in the group column. It is hashed, but can be guessed.")
    if any(run.manifest.data.path for run in subject.run.within()):
        kept.append(
            "Each example's id and the data's path, since the first release of meme trained it. "
            "An ensemble that is made of it now has neither."
        )
    if subject.held_out.examples.query.any():
        kept.append("The names of the entities in the training split, in plain text.")
        kept.append("How often each training word went with a name. Words are hashed, but can be guessed.")
    kept += [sentence for manifest in subject.parts for sentence in description_of(manifest).keeps]
    return list(dict.fromkeys(kept))
