"""How much is lost when a model gets a meme's image alone, without its text and entities.

python benchmarks/bare_memes.py MODEL HVV [ANSWERS.jsonl]
"""

import json
import sys
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from baselines import ROLES, memes

from meme.featurize import Corpus
from meme.inference import load_model
from meme.inference.counted_names import propose_by_counts
from meme.tasks.words import phrases, plain


def triples(answers):
    return {(index, name.lower(), role) for index, meme in enumerate(answers) for role in ROLES for name in meme[role]}


def names(found):
    return {(index, name) for index, name, _ in found}


def f1_by_role(found, truth):
    by_role = [[{triple for triple in part if triple[2] == role} for part in (found, truth)] for role in ROLES]
    return np.array([200 * len(ours & gold) / max(len(ours) + len(gold), 1) for ours, gold in by_role])


def precision_and_recall(found, truth):
    right = len(found & truth)
    return f"precision {right / max(len(found), 1):.1%}, recall {right / max(len(truth), 1):.1%}"


def resampled_macro_f1(found, truth, draws):
    """(draws,). `draws` is (draws, memes): how often each meme is drawn."""

    def counts(part):
        table = np.zeros((draws.shape[1], len(ROLES)))
        for index, _, role in part:
            table[index, ROLES.index(role)] += 1
        return draws @ table

    return (200 * counts(found & truth) / np.maximum(counts(found) + counts(truth), 1)).mean(1)


def interval(values):
    return "{:.1f} to {:.1f}".format(*np.percentile(values, [2.5, 97.5]))


def name_counts(train):
    """What meme 0.1 stored for each name: in how many captions it was listed, and in how many it occurred."""
    lists = [{plain(name) for role in ROLES for name in meme[role]} for meme in train]
    known = set().union(*lists) - {""}
    chosen, occurs = Counter(), Counter()
    for meme, listed in zip(train, lists, strict=True):
        if listed:
            written = {phrase for phrase, _, _ in phrases(meme["OCR"])} & known
            occurs.update(written)
            chosen.update(written & listed)
    return {name: (chosen[name], occurs[name]) for name in known}


def main(model_path, data, out=None):
    model, train = load_model(model_path), list(memes(data, "train"))
    records = [record for record in memes(data, "val") if record["path"].exists()]
    paths, gold = [record["path"] for record in records], triples(records)

    ids = {record["image"] for record in records}
    table = Corpus.open(data, model.featurizer, schema=model.schema).where(
        lambda item: item.split == "val" and item.id in ids
    )
    with_gold = {answer["image"]: answer for answer in model.predict(table).records()}
    given = triples([with_gold[record["image"]] for record in records])
    print(f"{len(records)} memes; macro-F1 with gold text and entities: {f1_by_role(given, gold).mean():.1f}")

    answers = model(paths)
    if out:
        Path(out).write_text("".join(json.dumps(answer) + "\n" for answer in answers), encoding="utf-8")
    systems = {"the model's own proposals": triples(answers)}
    others = {
        "one threshold, whatever the role": replace(model.propose, rule=None),
        "the fixed rule of meme 0.1": partial(propose_by_counts, known=name_counts(train)),
    }
    for title, propose in others.items():
        model.propose = propose
        systems[title] = triples(model(paths))

    trained_on = {name for _, name, _ in triples(train)}
    in_caption = [{phrase for phrase, _, _ in phrases(record["OCR"])} for record in records]
    written = {(index, name) for index, name in names(gold) if plain(name) in in_caption[index]}
    draws = np.random.default_rng(0).multinomial(len(records), [1 / len(records)] * len(records), 2000)
    for title, found in systems.items():
        scores = f1_by_role(found, gold)
        new = [{pair for pair in names(part) if pair[1] not in trained_on} for part in (found, gold)]
        print(f"\n{title}, {len(names(found)) / len(records):.1f} a meme")
        print(f"  macro-F1 over (meme, name, role): {scores.mean():.1f}", end=" ")
        print(f"({interval(resampled_macro_f1(found, gold, draws))})")
        print("  " + ", ".join(f"{role} {score:.1f}" for role, score in zip(ROLES, scores, strict=True)))
        print(f"  triples: {precision_and_recall(found, gold)}")
        print(f"  names: {precision_and_recall(names(found), names(gold))}")
        print(f"  names that training lacks ({len(new[1])} gold): {precision_and_recall(*new)}")
        print(f"  names that stand in the caption ({len(written)} gold): recall", end=" ")
        print(f"{len(names(found) & written) / len(written):.1%}")
        if title in others:
            gain = resampled_macro_f1(triples(answers), gold, draws) - resampled_macro_f1(found, gold, draws)
            print(f"  the model's own gain in macro-F1, paired: {interval(gain)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
