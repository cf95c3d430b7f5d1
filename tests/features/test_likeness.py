"""The cosine between centred vectors."""

import numpy as np
from sklearn.metrics.pairwise import paired_cosine_distances
from sklearn.preprocessing import normalize

from meme.features import FeatureSet, Reading
from meme.featurize import Corpus


def test_it_is_centred_on_the_training_images_alone(hub, claims):
    corpus = Corpus.open(claims)
    features = FeatureSet.parse("likeness=resnet50")
    (feature,) = features.pinned(corpus.encode(features.specs))
    train = corpus.data.rows("train")[::5]
    (found,) = feature.columns(corpus, feature.fit(corpus, train, Reading()), Reading()).values()

    left, right = (normalize(corpus.vectors("resnet50", side)) for side in ("claim_image", "document_image"))
    mean = np.vstack([left[train], right[train]]).mean(0)
    np.testing.assert_allclose(found, 1 - paired_cosine_distances(left - mean, right - mean), atol=1e-3)
