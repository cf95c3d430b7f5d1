"""`meme ask`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from ..featurize import Corpus
from ..featurize.replies import ShownMeme, content_of
from ..outside.matched import asks_about_names
from ..support import limits
from ..support.console import say, say_once
from ..support.errors import MemeError, check_at_least, counted, first_few, require_extra
from ..support.files import StrPath
from ..support.images import UnreadableImageError
from ..tables.label_store.files import check_output
from ..tables.writing import TABLES, write_table
from ..tasks import DataOptions
from .address import Address, check_consent
from .choosing import choose_codebook, in_random_order
from .prompt import MOST_CHARACTERS, CodebookPrompt
from .reading import Reader, ReadReply
from .saved_replies import Reply, SavedReplies, Sent
from .table import answer_table


def ask(
    data: StrPath,
    out: StrPath,
    *,
    url: str,
    model: str,
    codebook: StrPath | None = None,
    count: int | None = None,
    workers: int = 8,
    timeout: float = 300,
    yes: bool = False,
    cache: StrPath | None = None,
    options: DataOptions | None = None,
    allow_missing_images: bool = False,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Writes a served model's answers for every meme, or for a random `count`. Only those not in the cache are asked.

    `statuses` counts the rows by what came of them, and `ok` is false if any could not be asked. `tokens` has those
    that were `used` now, and those that the `rest` of the data would take.
    """
    address, model, out = Address.parse(url), model.strip(), Path(out).expanduser()
    _check_settings(model, count, workers, timeout)
    check_output(out, overwrite, TABLES)
    corpus = _open(data, cache, options, out, allow_missing_images)
    prompt = CodebookPrompt(choose_codebook(corpus.data, codebook), asks_about_names(corpus.data))
    contents = [content_of(item, corpus.files) for item in corpus.data.items]
    memes = in_random_order(content for content in contents if not _why_not_asked(content, prompt))
    if not memes:
        raise MemeError(f"There is nothing to ask about in {data}. {_why_not_asked(contents[0], prompt)}")
    chosen = memes[:count]
    _say_what_is_left_out(chosen)

    saved = SavedReplies(corpus.cache, model, prompt)
    replies, sent = saved.read([content.key for content in memes]), Sent()
    if unasked := [content for content in chosen if content.key not in replies]:
        require_extra("ask", "Asking a model", "openai")
        from .checks import check_server
        from .sending import Sender
        from .server import ServedModel

        _check_images_are_here(unasked, corpus)
        check_consent(address, model, len(unasked), yes)
        with saved.adding(), closing(ServedModel(address, model, timeout)) as server:
            replies |= saved.read([content.key for content in unasked])
            if unasked := [content for content in unasked if content.key not in replies]:
                trial = check_server(server, prompt, any(content.images for content in unasked))
                _say_if_blind(trial.may_be_blind, model)
                sent = Sender(server, prompt, corpus.files, saved, trial).send(unasked, workers)
        replies |= sent.replies
    _say_if_blind(any(reply.may_be_blind for reply in replies.values()), model)

    reader = Reader(prompt)
    readings = {content.key: _reading(content, reader, replies, sent) for content in chosen}
    if len(chosen) == len(memes):
        causes = {content.key: _why_not_asked(content, prompt) for content in contents}
        readings |= {key: ReadReply("not asked", note=cause) for key, cause in causes.items() if cause}
    pairs = zip(corpus.data.items, contents, strict=True)
    rows = [(item, content, readings[content.key]) for item, content in pairs if content.key in readings]
    write_table(out, answer_table(corpus, rows, prompt, model, out.parent))

    unreadable = sum(isinstance(error, UnreadableImageError) for error in sent.failures.values())
    failed, rest = len(sent.failures) - unreadable, len(memes) - len(replies) - unreadable
    return {
        "out": str(out),
        "model": model,
        "rows": len(rows),
        "asked": len(sent.replies),
        "cached": sum(content.key in replies for content in chosen) - len(sent.replies),
        "failed": failed,
        "rest": rest,
        "statuses": dict(Counter(reading.status for *_, reading in rows).most_common()),
        "answers": _answer_counts([reading for *_, reading in rows]),
        "failures": dict(Counter(readings[key].note for key in sent.failures).most_common()),
        "tokens": _tokens(sent, replies, rest),
        "ok": not failed and (allow_missing_images or not unreadable),
    }


def _check_settings(model: str, count: int | None, workers: int, timeout: float) -> None:
    if not model:
        raise MemeError("--model is empty. Give the name by which the server knows the model.")
    check_at_least(1, count=count, workers=workers)
    if workers > limits.REQUESTS_AT_ONCE:
        raise MemeError(f"--workers is {workers:,}, past the limit of {limits.REQUESTS_AT_ONCE:,}.")
    if not 0 < timeout <= limits.TIMEOUT_SECONDS:
        raise MemeError(f"--timeout is {timeout:g}; it must be above 0, and at most {limits.TIMEOUT_SECONDS:,}.")


def _open(data: StrPath, cache: StrPath | None, options: DataOptions | None, out: Path, allow_missing: bool) -> Corpus:
    corpus = Corpus.open(data, cache, options, outputs=[out])
    if corpus.data.schema.options.ocr:
        say("--ocr is not used, since the model reads the pictures itself.")
    corpus.files.settle_missing(corpus.data, allow_missing)
    if corpus.files.unreadable:
        corpus.files.report_unreadable(corpus.data, allow_missing)
    corpus.files.save()
    return corpus


def _why_not_asked(content: ShownMeme, prompt: CodebookPrompt) -> str:
    if not (content.texts or content.images):
        return "The row has no picture and no text."
    return "The meme lists no entity." if prompt.per_entity and not content.entities else ""


def _say_what_is_left_out(contents: Sequence[ShownMeme]) -> None:
    if without := sum(not content.images for content in contents):
        say(f"Memes without a picture ({without:,} of {len(contents):,}) are asked about by their text alone.")
    if long := sum(len(text) > MOST_CHARACTERS for content in contents for text in content.texts.values()):
        say(f"Of {counted(long, 'long text')}, only the first {MOST_CHARACTERS:,} characters are sent.")


def _say_if_blind(may_be_blind: bool, model: str) -> None:
    if may_be_blind:
        say_once(
            f"The model {model!r} may not see pictures. It did not name the colour of one, and its server's token "
            "counts tell nothing. Check the column `description` before you use its answers."
        )


def _check_images_are_here(contents: Sequence[ShownMeme], corpus: Corpus) -> None:
    """The cache knows the images of an export, but cannot show them."""
    paths = (ref.path for content in contents for ref in content.images.values())
    if elsewhere := [path for path in paths if path in corpus.files.absent]:
        raise MemeError(
            f"The cache has no reply of this model to this codebook for {counted(len(elsewhere), 'image')} that this "
            f"machine lacks: {first_few(elsewhere, 3)}. Check --model, --codebook and --count, or put them in place."
        )


def _reading(content: ShownMeme, reader: Reader, replies: Mapping[bytes, Reply], sent: Sent) -> ReadReply:
    if content.key in replies:
        return reader.read(replies[content.key], content.entities)
    error = sent.failures[content.key]
    cause = "The picture cannot be read" if isinstance(error, UnreadableImageError) else "The request failed"
    return ReadReply("not asked", note=f"{cause}: {error}.")


def _answer_counts(readings: Sequence[ReadReply]) -> dict[str, int]:
    """By class. With several labels, each part is a class, and its choice a tick."""
    answers = (pair for reading in readings for pair in reading.answers.items())
    classes = (part if answer.choice is True else answer.choice for part, answer in answers)
    return dict(Counter(name for name in classes if isinstance(name, str)).most_common())


def _tokens(sent: Sent, replies: Mapping[bytes, Reply], rest: int) -> dict[str, dict[str, int] | None]:
    """None where the server counts none. The rest is taken to be like the memes that have a count."""
    known = [reply for reply in replies.values() if reply.tokens_read]
    if not known:
        return {"used": None, "rest": None}
    new, scale = sent.replies.values(), rest / len(known)
    return {
        "used": {
            "read": sent.trial_tokens[0] + sum(reply.tokens_read for reply in new),
            "written": sent.trial_tokens[1] + sum(reply.tokens_written for reply in new),
        },
        "rest": {
            "read": round(scale * sum(reply.tokens_read for reply in known)),
            "written": round(scale * sum(reply.tokens_written for reply in known)),
        },
    }
