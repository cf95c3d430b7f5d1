from pathlib import Path

import numpy as np
import pandas
import pytest
from PIL import Image
from samples import COLOURS, picture, read_lines
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

from meme.support.errors import MemeError
from meme.workflow import MemeClassifier

pytestmark = pytest.mark.usefixtures("hub")


@pytest.fixture
def frame():
    """The colour gives one label, and the text another."""
    for row in range(48):
        picture(Path(f"img/{row}.png"), COLOURS[row % 2], row)
    texts = [f"the cat is {('bad', 'good')[row // 2 % 2]} {row}" for row in range(48)]
    return pandas.DataFrame({"image": [f"img/{row}.png" for row in range(48)], "text": texts}, index=range(100, 148))


BY_COLOUR, BY_TEXT = np.arange(48) % 2, np.arange(48) // 2 % 2


def test_it_works_in_scikit_learn_with_its_order_of_classes(frame):
    y = np.array([10, 2])[BY_COLOUR]  # As text, 10 would come first.
    model = MemeClassifier(settings={"reduce": 4})
    assert cross_val_score(model, frame, y, cv=2, scoring="roc_auc").min() > 0.9
    fitted = clone(model).fit(frame, pandas.Series(y, frame.index))
    assert fitted.classes_.tolist() == [2, 10] and (fitted.predict(frame) == y).all()
    assert (fitted.classes_[fitted.predict_proba(frame).argmax(1)] == y).all()
    with pytest.raises(NotFittedError):
        model.predict(frame)


def test_labels_and_rows_in_other_shapes_are_understood_or_refused(frame):
    regions = pandas.DataFrame({"region": np.array(["NA", "EU"])[BY_COLOUR]})
    fitted = MemeClassifier().fit(frame, regions)
    assert fitted.predict(frame).tolist() == regions["region"].tolist()
    for gap in (np.nan, "no"):
        with pytest.raises(MemeError, match="0 or 1"):
            MemeClassifier().fit(frame, pandas.DataFrame({"red": BY_COLOUR, "good": [gap, *BY_TEXT[1:]]}))
    with pytest.raises(MemeError, match="list of dicts"):
        fitted.predict(frame["image"])


def test_pil_images_give_what_their_files_give_and_gaps_are_masked(frame):
    fitted = MemeClassifier().fit(frame, BY_COLOUR)
    opened = frame.assign(image=[Image.open(path) for path in frame["image"]])
    np.testing.assert_allclose(fitted.predict_proba(opened), fitted.predict_proba(frame), atol=1e-3)
    gaps = opened.astype(object)
    gaps.iloc[0, 0], gaps.iloc[1, 1] = np.nan, pandas.NA
    assert (MemeClassifier().fit(gaps, BY_COLOUR).predict(gaps)[1:] == BY_COLOUR[1:]).all()


def test_it_saves_an_ordinary_model(meme, frame):
    fitted = MemeClassifier("xgboost", "text+signals").fit(frame, np.array(["no", "yes"])[BY_TEXT])
    fitted.save("model")
    frame.to_csv("rows.csv", index=False)
    meme("predict", "model", "rows.csv", "--out", "a.jsonl")
    found = [list(record["probabilities"].values()) for record in read_lines(Path("a.jsonl"))]
    np.testing.assert_allclose(found, fitted.predict_proba(frame), atol=1e-5)
    with pytest.raises(MemeError, match="already exists"):
        fitted.save("model")


def test_several_labels_as_a_table_or_as_lists(frame):
    y = pandas.DataFrame({"red": 1 - BY_COLOUR, "good": BY_TEXT, "never": 0})
    model = MemeClassifier(features="clip+words")
    assert (model.fit(frame, y).predict(frame) == y.to_numpy()).all()
    lists = [[name for name in y if row[name]] for _, row in y.iterrows()]
    assert (model.fit(frame, lists).predict(frame) == y[["good", "red"]].to_numpy()).all()


@pytest.mark.parametrize(
    ("y", "message"), [(["a", "A"] * 24, "both"), (["a", None] * 24, "missing"), ("ab", "48 rows")]
)
def test_labels_that_it_could_not_give_back_are_refused(frame, y, message):
    with pytest.raises(MemeError, match=message):
        MemeClassifier().fit(frame, list(y))
