import numpy as np
import pytest

from sklearn_odisc.datasets import make_visual_words


@pytest.mark.parametrize("model", ["lda", "gamma-poisson"])
def test_counts_follow_the_shares_and_topics(model):
    words = make_visual_words(
        2000, n_words=20, words_per_image=5000, model=model, random_state=0
    )
    totals = words.data.sum(axis=1, keepdims=True)
    assert totals.mean() == pytest.approx(5000, rel=0.05)
    assert np.abs(words.data / totals - words.shares @ words.topics).mean() < 0.005
    np.testing.assert_array_equal(words.target, words.shares.argmax(axis=1))


def test_mixing_is_the_chance_of_each_further_topic():
    words = make_visual_words(2000, model="gamma-poisson", mixing=0.25, random_state=0)
    n_present = np.count_nonzero(words.shares, axis=1)
    assert n_present.min() == 1
    assert n_present.mean() == pytest.approx(1 + 4 * 0.25, abs=0.1)


def test_a_seed_fixes_the_draw():
    X, y = make_visual_words(return_X_y=True, random_state=3)
    words = make_visual_words(random_state=3)
    np.testing.assert_equal((X, y), (words.data, words.target))
    assert (make_visual_words(random_state=4).data != X).any()


@pytest.mark.parametrize("options", [{"n_topics": 0}, {"mixing": 0}, {"model": "nmf"}])
def test_refuses_bad_parameters(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        make_visual_words(**options)
