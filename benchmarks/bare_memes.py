"""How much is lost when a model gets a meme's image alone, without its text and entities.

python benchmarks/bare_memes.py MODEL HVV
"""

import sys

import numpy as np
from baselines import ROLES, memes

from meme.inference import load_model

if __name__ == "__main__":
    model, records = (
        load_model(sys.argv[1]),
        [record for record in memes(sys.argv[2], "val") if record["path"].exists()],
    )
    bare = model([record["path"] for record in records])
    data, ledger = model.open(sys.argv[2])
    names = {record["image"] for record in records}
    given = model.predict(data.where(lambda item: item.split == "val" and item.id in names), ledger).records()

    def triples(answers):
        return {(index, name.lower(), role) for index, r in enumerate(answers) for role in ROLES for name in r[role]}

    def macro_f1(found, truth):
        by_role = [[{t for t in part if t[2] == role} for part in (found, truth)] for role in ROLES]
        return 100 * np.mean([2 * len(ours & gold) / (len(ours) + len(gold)) for ours, gold in by_role])

    gold, proposed = triples(records), {triple[:2] for triple in triples(bare)}
    in_caption = {(index, name) for index, name, _ in gold if name and name in records[index]["OCR"].lower()}
    print(f"{len(records)} memes, {len(proposed) / len(records):.1f} proposals each")
    print(
        f"found {len(in_caption & proposed) / len(in_caption):.1%} of the {len(in_caption)} gold entities in captions"
    )
    print(f"macro-F1 with gold text and entities: {macro_f1(triples(given), gold):.1f}")
    print(f"macro-F1 from the image alone, over (meme, name, role): {macro_f1(triples(bare), gold):.1f}")
    common = {triple[:2] for triple in gold} & proposed
    on_common = [{triple for triple in part if triple[:2] in common} for part in (triples(bare), triples(given), gold)]
    print(
        f"on the {len(common)} gold entities found: {macro_f1(on_common[0], on_common[2]):.1f} "
        f"against {macro_f1(*on_common[1:]):.1f}"
    )
