import pytest

import bridge

TEXT = ["The dog barks", "A cat sleeps", "The bird sings", "A fox runs"]
TAGS = ["det", "noun", "verb"]

DESCRIPTIONS = {
    "keys": lambda word: {"w": word.lower(), "up": word.istitle()},
    "one key": lambda word: {"w": word.lower()},
    "bare words": lambda word: [word],
    "another key": lambda word: {"word": word.lower()},
    "a renamed key": lambda word: {"word": word.lower(), "up": word.istitle()},
    "a further key": lambda word: {"w": word.lower(), "up": word.istitle(), "last": word[-1], "first": word[0]},
    "spelt out": lambda word: [f"w={word.lower()}"],
}


def steps(text, how):
    return [DESCRIPTIONS[how](word) for word in text.split()]


def trained(how):
    return bridge.fit(bridge.CRF(), [steps(text, how) for text in TEXT], [TAGS] * len(TEXT)).model


@pytest.mark.parametrize("how", ["bare words", "another key", "a renamed key", "spelt out"])
def test_features_in_other_terms_are_refused(how):
    model = trained("keys")
    for verb in (bridge.most_probable, bridge.infer):
        with pytest.raises(bridge.EvidenceError, match=r"no weight for features such as .* the key 'w'"):
            verb(model, steps("The cat runs", how))
    with pytest.raises(bridge.EvidenceError, match="the key 'w'"):
        bridge.most_probable_many(model, [steps(text, how) for text in TEXT])


@pytest.mark.parametrize(("training", "tagging"), [("spelt out", "bare words"), ("bare words", "one key")])
def test_a_crf_without_keys_refuses_a_text_of_which_it_knows_nothing(training, tagging):
    with pytest.raises(bridge.EvidenceError, match="same features as in training"):
        bridge.most_probable_many(trained(training), [steps(text, tagging) for text in 5 * TEXT])


@pytest.mark.parametrize("how", ["keys", "one key", "bare words", "spelt out"])
def test_new_words_are_tagged(how):
    assert bridge.most_probable(trained(how), steps("Some zebra grazes", how)).states == TAGS


def test_a_long_text_of_new_words_under_a_known_key_is_tagged():
    assert len(bridge.most_probable(trained("one key"), steps("zebra " * 100, "one key")).states) == 100


def test_further_keys_are_ignored():
    model = trained("keys")
    plain, further = (bridge.most_probable(model, steps("Some zebra runs", how)) for how in ("keys", "a further key"))
    assert further == plain
