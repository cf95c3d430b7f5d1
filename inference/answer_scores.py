"""`meme evaluate FILE DATA`: the score of a table of answers, whatever model gave them."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from ..artifacts.examples import HeldOut, RowUse
from ..featurize import Corpus
from ..outside.leakage import signs_of_seen_labels, with_same_classes
from ..support.errors import MemeError, first_few
from ..tasks.breakdown import break_down
from ..tasks.decision import Decision
from ..tasks.metrics import RANK_METRICS
from ..training.examples import examples_of
from ..training.scores import score, scores_by


def score_answers(corpus: Corpus, whole: Corpus, by: str | None) -> dict[str, Any]:
    """`corpus` is the labelled part of `whole` that is to be scored, and has one model's answers."""
    ((name, source),) = corpus.outside.answers.items()
    corpus.outside.say_coverage(corpus.data)
    data, found = with_same_classes(source, corpus.data)
    corpus, schema = corpus.with_data(data), data.schema
    if not (found.answered & data.targets.decided).any():
        splits, advice = "+".join(data.split_names), "--split takes another."
        if found.outside_classes.any():
            advice = f"Write the answers as the classes are: {first_few(schema.labels, 12)}."
        raise MemeError(f"{source.files[0].path} answers no labelled example of the {splits} split: {found}. {advice}")

    # No training data goes with the file, so no row is related to any.
    nowhere = np.zeros(len(data), bool)
    examples = replace(examples_of(corpus), repeat=nowhere, related=nowhere, known_name=nowhere, known_template=nowhere)
    truth, votes = examples.targets.truth, np.nan_to_num(found.votes)
    decision = Decision.plain(len(schema.labels), schema.multi_label)
    answers = replace(examples, fixed=np.full(len(data), -1)).answers(decision, votes) & (votes > 0)
    # For a metric that ranks, a wrong answer is one that is sure of the opposite.
    probabilities = np.where(found.answered[:, None], found.shares, ~truth)
    use = np.where(found.learned_from, RowUse.FITTED.value, RowUse.HELD_OUT.value).astype(object)
    held_out = HeldOut(examples, use, probabilities, probabilities, answers)

    on_all = score(schema, held_out, examples.targets, decision)
    on_answered = score(schema, held_out.take(np.flatnonzero(found.answered)), examples.targets, decision)
    has_probabilities = found.has_probabilities[found.answered].all()
    on_answered = replace(on_answered, calibration_error=on_answered.calibration_error if has_probabilities else None)
    doubts = [signs_of_seen_labels(name, source, whole.data)]
    if schema.metric in RANK_METRICS and not has_probabilities:
        doubts.append(f"{schema.metric} ranks by probability, and answers that have none count as sure.")
    breakdown = break_down(data, by) if by else None
    return asdict(replace(on_all, confusion=None, calibration_error=None)) | {
        "answers": name,
        "origin": source.origin,
        "model_labelled": data.model_labelled_splits,
        "split": "+".join(data.split_names),
        "view": schema.view,
        "counts": found.counts,
        "on_answered": asdict(on_answered),
        "cannot_tell": list(filter(None, doubts)),
        "by": scores_by(schema, held_out, examples.targets, decision, breakdown, data.item_of) if breakdown else None,
    }
